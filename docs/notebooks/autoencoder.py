from torch import nn

from feedback.networks.pytorch import TorchCodec


class Autoencoder(TorchCodec):
    def networks(self):
        encoder = nn.Sequential(nn.Flatten(), nn.Linear(self.reals, self.values))
        return encoder, nn.Linear(self.values, self.reals)
