"""The built-in channel models by name. A module is imported only when a scenario names it."""

CHANNELS = {
    "cdl": "linksim.channels.cdl:Cdl",
    "cost2100": "linksim.channels.cost2100:Cost2100",
    "file": "linksim.channels.file:FileChannel",
    "mmwave": "linksim.channels.mmwave:MmWave",
    "rma": "linksim.channels.cellular:Rma",
    "uma": "linksim.channels.cellular:Uma",
    "umi": "linksim.channels.cellular:Umi",
}
