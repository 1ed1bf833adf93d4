"""The built-in codecs by name. A module is imported only when a scenario names it."""

CODECS = {
    "csinet": "feedback.codecs.csinet.codec:CsiNet",
    "csinet+": "feedback.codecs.csinet.codec:CsiNetPlus",
    "etype2": "feedback.codecs.nr.etype2:EType2",
    "fista": "feedback.codecs.sensing.fista:Fista",
    "fista-net": "feedback.codecs.fista_net.codec:FistaNet",
    "hybrid": "feedback.codecs.hybrid.codec:Hybrid",
    "ista-net+": "feedback.codecs.ista_net.codec:IstaNetPlus",
    "onnx": "feedback.codecs.onnx:Onnx",
    "paths": "feedback.codecs.paths.codec:Paths",
    "pca": "feedback.codecs.pca:Pca",
    "pursuit": "feedback.codecs.pursuit.codec:Pursuit",
    "srs": "feedback.codecs.srs.codec:Srs",
    "tracking": "feedback.codecs.tracking.codec:Tracking",
    "transformer": "feedback.codecs.transformer.codec:Transformer",
    "tslr": "feedback.codecs.tslr.codec:Tslr",
    "tslr-svd": "feedback.codecs.tslr.svd:TslrSvd",
    "tval3": "feedback.codecs.sensing.tval3:Tval3",
    "type1": "feedback.codecs.nr.type1:Type1",
}
