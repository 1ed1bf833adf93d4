"""Users' `torch.nn.Module`s, run and trained by PyTorch itself. Every module here loads it."""

from feedback.extras import import_extra

torch = import_extra("torch", "torch")
