"""A scenario's channels as a PyTorch dataset."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import linksim
from feedback.networks.pytorch import TorchCodec
from feedback.settings import InputError
from linksim.pytorch import ChannelDataset
from linksim.streams import complex_normal
from tests.feedback.networks.torch_models import REALS, nmse_db, scenario

STUDY = scenario({"codec": "pca"}, seed=0)  # the seed that training uses too
SPLITS = ("train", "validation", "test")


def distinct(*datasets):
    return len(torch.cat([dataset.tensor for dataset in datasets]).flatten(1).abs().unique(dim=0))


def test_the_splits_share_no_channel_and_the_test_split_is_the_run_s():
    users = {"channel.users": 3}
    splits = [ChannelDataset(STUDY, split, samples=300, form="channel", set=users) for split in SPLITS]
    assert distinct(*splits) == 900
    whole = ChannelDataset(STUDY, "test", form="channel", set=users)
    np.testing.assert_array_equal(whole.tensor, linksim.draw_channels(STUDY, set=users))


def test_a_file_is_split_without_overlap_or_repeats(tmp_path):
    np.save(tmp_path / "h.npy", complex_normal(np.random.default_rng(0), (400, 4, 1, 4)))
    axes = ["drop", "subcarrier", "rx", "tx"]
    study = {"channel": {"model": "file", "path": tmp_path / "h.npy", "axes": axes, "train_fraction": 0.75}}
    splits = [ChannelDataset(study, split, form="channel") for split in SPLITS]
    assert distinct(*splits) == sum(map(len, splits)) == 400
    with pytest.raises(InputError, match="ask for 1 to 100, which is all of the test split"):
        ChannelDataset(study, "test", samples=101)


def test_its_images_are_those_of_an_export_in_csinets_format(tmp_path):
    study = {"drops": 5, "channel": {"model": "cdl", "rx": 1, "subcarriers": 48}}
    linksim.export(study, tmp_path / "h.npz", csinet=True)
    images = ChannelDataset(study, "test").tensor
    assert images.shape == (5, 2, 32, 32)
    np.testing.assert_allclose(images.flatten(1), np.load(tmp_path / "h.npz")["HT"], atol=1e-6)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_shuffling_workers_give_each_sample_once():
    dataset = ChannelDataset(STUDY, samples=200)
    dataset[0].zero_()
    epoch = torch.cat(list(DataLoader(dataset, batch_size=16, shuffle=True, num_workers=2)))
    assert not torch.equal(epoch, dataset.tensor)
    assert torch.equal(epoch.unique(dim=0), ChannelDataset(STUDY, samples=200).tensor.unique(dim=0))


class Linear(TorchCodec):
    def networks(self):
        return nn.Flatten(), nn.Linear(self.values, self.reals, bias=False)


def test_a_scheme_s_inputs_serve_to_train_it_elsewhere(tmp_path):
    scheme = {"codec": Linear, "ratio": 1}
    images = ChannelDataset(scenario(scheme), samples=100, scheme="mine").tensor
    torch.testing.assert_close(images.square().mean((1, 2, 3)), torch.ones(100))
    for sign, expected_db in ((-1, 6.02), (0.9, -20)):
        torch.save({"decoder": {"weight": sign * torch.eye(REALS)}}, tmp_path / "best.pt")
        study = scenario(scheme | {"checkpoint_path": tmp_path / "best.pt"}, uplink={"model": "ideal"})
        assert nmse_db(linksim.run(study)) == pytest.approx(expected_db, abs=0.01)


def test_so_do_its_eigenvectors(tmp_path):
    scheme = {"codec": Linear, "ratio": "1/2", "input": "eigenvectors", "broadside": False}
    assert ChannelDataset(scenario(scheme), samples=10, scheme="mine").tensor.shape == (10, 2, 8, 1)
    torch.save({"decoder.weight": torch.eye(16)}, tmp_path / "best.pt")
    study = scenario(scheme | {"checkpoint_path": tmp_path / "best.pt"}, uplink={"model": "ideal"})
    assert linksim.run(study).sgcs[0] == pytest.approx(1, abs=1e-4)


def test_a_decoder_that_never_met_the_uplink_s_scaling_is_refused(tmp_path):
    class Loud(Linear):
        def networks(self):
            decoder = super().networks()[1]
            return nn.Sequential(nn.Flatten(), nn.Linear(REALS, REALS, bias=False)), decoder

    weights = {"encoder.1.weight": 5 * torch.eye(REALS), "decoder.weight": torch.eye(REALS) / 5}
    torch.save(weights, tmp_path / "best.pt")
    with pytest.raises(InputError, match=r"train it through .*UplinkLayer"):
        linksim.run(scenario({"codec": Loud, "ratio": 1, "checkpoint_path": tmp_path / "best.pt"}))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"split": "valid"}, "did you mean validation"),
        ({"samples": 0}, "1 or more"),
        ({"scheme": "mine"}, "not a"),
    ],
)
def test_wrong_arguments_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        ChannelDataset(STUDY, **keys)
