"""The keys that the codecs built of FISTA-Nets share."""

from pydantic import Field

from feedback.codecs.fista_net.sizes import FINE_STAGES, PAPER_STAGES
from feedback.domain import AngularDelay
from feedback.networks.learned import LARGEST_ENCODER, NetworkSettings
from feedback.networks.training.recipe import SAMPLES, Recipe, TrainingSettings
from feedback.numerics.fine_grid import fine_entries
from feedback.settings import InputError

SMALL_IMAGE_REALS = 2 * 32 * 32
FEWEST_SAMPLES, LARGE_IMAGE_RATE = 25_000, 0.005


class UnrolledTraining(TrainingSettings):
    """The keys of `[schemes.NAME.training]`."""

    samples: int | None = Field(None, ge=1, le=10**10)
    """Samples trained on, repeats included: 100,000 for `fast`, and 300 times the set for `paper`.

    Above 32×32 entries, `fast` takes fewer in proportion, down to 25,000, at a learning rate of 0.005.
    """

    def resolved(self, reals: int, wideband: bool) -> Recipe:
        settings = self
        if self.recipe == "fast" and self.samples is None and reals > SMALL_IMAGE_REALS:
            samples = max(FEWEST_SAMPLES, SAMPLES * SMALL_IMAGE_REALS // reals)
            shorter = {"samples": samples, "learning_rate": self.learning_rate or LARGE_IMAGE_RATE}
            settings = self.model_copy(update=shorter)
        return TrainingSettings.resolved(settings, reals, wideband)


class UnrolledSettings(NetworkSettings):
    """The keys of a codec built of FISTA-Nets."""

    training: UnrolledTraining = Field(default_factory=UnrolledTraining)
    """How the network is trained."""
    oversampling: int | None = Field(None, ge=1, le=4)
    """How many times finer than the DFT's the grid of the BS's stages is on each axis; 1 is the paper's form.

    By default it is 2 for one tone, a linear array, up to 32×32 entries and the `fast` recipe, and else 1.
    """
    stages: int | None = Field(None, ge=1, le=100)
    """Unrolled iterations in each FISTA-Net: 20, or 10 on an oversampled grid."""

    def oversampling_in(self, domain: AngularDelay | None, values: int) -> int:
        """`oversampling`, or its default for this image. domain: None if the image is not the channel's."""
        if domain is None:
            if self.oversampling not in (None, 1):
                raise InputError('oversampling needs input = "channel"; remove one of the two keys')
            return 1
        if self.oversampling is None:
            panel = domain.grid.panel
            is_linear_narrowband = domain.grid.subcarriers == 1 and 1 in (panel.rows, panel.columns)
            # A large image may start as a linear codec, which gains more from 20 stages than from the grid.
            is_small = domain.reals <= SMALL_IMAGE_REALS
            return 2 if is_linear_narrowband and is_small and self.training.recipe == "fast" else 1
        reals = 2 * fine_entries(domain, self.oversampling)
        if reals * values > LARGEST_ENCODER:
            raise InputError(
                f"with oversampling = {self.oversampling}, the stages' matrix of {reals:,} by {values:,} has "
                f"more than {LARGEST_ENCODER:,} entries; lower oversampling, ratio or taps"
            )
        return self.oversampling

    def stages_at(self, oversampling: int) -> int:
        """`stages`, or its default on that grid."""
        return self.stages or (PAPER_STAGES if oversampling == 1 else FINE_STAGES)
