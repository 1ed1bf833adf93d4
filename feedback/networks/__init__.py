"""What the neural codecs share, as four separate things.

- `representations`: what a network sees of a channel, and what its output means.
- `losses`: what training minimises.
- `training/`: the trainer, with its recipes, optimiser and checkpoints. It drives any `Learner`.
- `runtimes/`: what runs and differentiates a network: Keras and LiteRT, PyTorch, ONNX Runtime or NumPy.

`learned.LearnedCodec` joins the four. `codec.NetworkCodec` is that for Keras models, and `pytorch.TorchCodec`
for PyTorch's. `pretrained/` adapts a model that was trained elsewhere. Only `layers` and the runtimes'
`backend`, `autoencoder` and `keras_learner` load Keras, and only `runtimes/pytorch/` loads PyTorch.
"""
