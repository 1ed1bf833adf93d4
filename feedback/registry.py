"""The built-in codecs by name. A module is imported only when a scenario names it."""

CODECS = {
    "csinet": "feedback.codecs.csinet:CsiNet",
    "csinet+": "feedback.codecs.csinet:CsiNetPlus",
    "etype2": "feedback.codecs.etype2:EType2",
    "fista": "feedback.codecs.fista:Fista",
    "fista-net": "feedback.codecs.fista_net:FistaNet",
    "hybrid": "feedback.codecs.hybrid:Hybrid",
    "ista-net+": "feedback.codecs.ista_net:IstaNetPlus",
    "paths": "feedback.codecs.paths:Paths",
    "pca": "feedback.codecs.pca:Pca",
    "tracking": "feedback.codecs.tracking:Tracking",
    "tslr": "feedback.codecs.tslr:Tslr",
    "tslr-svd": "feedback.codecs.tslr_svd:TslrSvd",
    "tval3": "feedback.codecs.tval3:Tval3",
    "type1": "feedback.codecs.type1:Type1",
}
