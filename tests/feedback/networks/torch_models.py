"""A small model in the style of CsiNet, for a channel of 2 by 8 antennas, and a scenario for it."""

import torch
from torch import nn

SHAPE, REALS = (2, 2, 8), 32


def scenario(scheme, **tables):
    channel = {"model": "mmwave", "rx": 2, "tx": 8}
    return {"drops": 128, "channel": channel, "schemes": {"mine": scheme}, **tables}


class Encoder(nn.Module):
    def __init__(self, values=REALS):
        super().__init__()
        self.norm, self.dropout, self.dense = nn.BatchNorm2d(2), nn.Dropout(0.3), nn.Linear(REALS, values)

    def forward(self, image):
        return self.dense(self.dropout(self.norm(image)).view(image.size(0), -1))


class Decoder(nn.Module):
    def __init__(self, values=REALS):
        super().__init__()
        self.dense = nn.Linear(values, REALS)

    def forward(self, codeword):
        return self.dense(codeword).view(-1, *SHAPE), codeword.abs()


def lossless(seed=0):
    """A pair that is exact, but only with its own weights and in inference mode. It is in training mode."""
    torch.manual_seed(seed)
    encoder, decoder = Encoder(), Decoder()
    with torch.no_grad():
        encoder.norm.running_mean.fill_(0.4)
        encoder.norm.running_var.fill_(0.01 - encoder.norm.eps)
        mixing = nn.init.orthogonal_(encoder.dense.weight)
        decoder.dense.weight.copy_(0.1 * mixing.T)
        decoder.dense.bias.copy_(0.4 - 0.1 * mixing.T @ encoder.dense.bias)
    return encoder, decoder


def nmse_db(table):
    return table[table.scheme == "mine"].nmse_db.item()
