"""A payload's way from the UE to the BS: in one part, or in two of which the first sizes the second."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from feedback.arrays import Array
from feedback.messages import Received, Report, ReportFormat
from feedback.settings import InputError
from linksim.streams import Draws
from linksim.uplink.layout import Layout, lay_out
from linksim.uplink.modem import Modem, modem_for
from linksim.uplink.peaks import within_limit
from linksim.uplink.radio import Awgn, Fading, Noise
from linksim.uplink.settings import UplinkSettings

BYTES_PER_USE, BYTES_PER_CODED_BIT, BYTES_PER_COEFFICIENT = 56, 32, 64
MOST_TAPS = 24


class Uplink:
    """The uplink for reports of one format. Raises `InputError` if they do not fit the budget."""

    def __init__(self, settings: UplinkSettings, format: ReportFormat) -> None:
        self.settings, self.format = settings, format
        self.layout = lay_out(format, settings)
        self.channel_uses: int = self.layout.uses + settings.pilot_uses
        self._parts = TwoPartUplink(settings, (ReportFormat(), Layout(0, 2, 0)), [(format, self.layout)])

    def send(self, report: Report, draws: Draws) -> Received:
        """What the BS receives. `draws` has one row for each of the batch's reports."""
        check_report(report, self.format)
        batch = len(report.bits)
        no_part1, only_size = np.empty((batch, 0), np.uint8), np.zeros(batch, int)
        return self._parts.send(no_part1, report, lambda _: only_size, draws)[1]


class TwoPartUplink:
    """Each part is coded and checked on its own. `sizes` lists Part 2's possible formats and layouts."""

    def __init__(
        self,
        settings: UplinkSettings,
        part1: tuple[ReportFormat, Layout],
        sizes: Sequence[tuple[ReportFormat, Layout]],
    ) -> None:
        self.settings, self.part1, self.sizes = settings, part1, sizes
        self._part1_uses = part1[1].uses
        # The radio always spans the longest report, so that a report's noise depends on no other's size.
        self._most_uses = self._part1_uses + max(layout.uses for _, layout in sizes)

    @property
    def bytes_per_report(self) -> int:
        """Roughly the most memory that `send` takes for each report of a batch."""
        settings, uses = self.settings, self._most_uses
        if settings.model == "ideal":
            return 16 * max(format.bits + format.values for format, _ in self.sizes)
        coded_bits = max(layout.bit_uses * layout.bits_per_symbol for _, layout in (self.part1, *self.sizes))
        total = BYTES_PER_USE * uses + BYTES_PER_CODED_BIT * coded_bits
        if settings.model == "fading":
            tones = 1 if settings.profile == "rayleigh" else min(settings.subcarriers, uses)
            coefficients = settings.antennas * (tones + settings.pilots + MOST_TAPS)
            total += BYTES_PER_USE * uses + BYTES_PER_COEFFICIENT * coefficients
        return total

    def send(
        self,
        part1: Array,
        part2: Report,
        size_of: Callable[[Array], Array],
        draws: Draws,
        noise: Noise | None = None,
    ) -> tuple[Array, Received, Array]:
        """Part 1 as the BS read it; Part 2, which is zero and `lost` if either part failed or was erased; and
        each waveform's peak-to-average power ratio, which is NaN on the ideal uplink.

        part1: [batch, bit]. Only the start of each row of `part2` is sent, and the rest arrives as zeros.
        `size_of(part1)` gives each row's index into `sizes`. The BS applies it to the Part 1 that it read, so
        an undetected error there makes it decode Part 2 with the wrong code. `noise` stands in for the
        settings' SNR.
        """
        is_ideal = self.settings.model == "ideal"
        received = Received(
            bits=np.zeros_like(part2.bits),
            values=np.zeros_like(part2.values),
            noise_var=np.full_like(part2.values, 0 if is_ideal else 1),
            scaled=not is_ideal,
            lost=np.zeros(len(part1), bool),
        )
        if is_ideal:
            peak_to_average = np.full(len(part1), np.nan)
            for rows, modem in self._by_size(size_of(part1)):
                _place(_start_of(part2, rows, modem.format).intact(), received, rows)
        else:
            sent, peak_to_average = self._modulate(part1, part2, size_of(part1))
            equalised = self._radio(sent, draws, noise or Noise.known(self.settings.noise_var))
            read = modem_for(*self.part1).demodulate(equalised)
            part1, after_part1 = read.bits, equalised.part(slice(self._part1_uses, None))
            for rows, modem in self._by_size(size_of(part1)):
                _place(modem.demodulate(after_part1.of_reports(rows)), received, rows)
            received.lost[read.lost] = True

        if self.settings.loss:
            received = replace(
                received, lost=received.lost | (draws.uniform("uplink loss") < self.settings.loss)
            )
        received.bits[received.lost], received.values[received.lost] = 0, 0
        return part1, received, peak_to_average

    def _modulate(self, part1: Array, part2: Report, size: Array) -> tuple[Array, Array]:
        """The symbols on the air, [batch, use], and their waveform's peak-to-average power ratio, [batch]."""
        peak_to_average = np.empty(len(part1), np.float32)
        sent, start = np.zeros((len(part1), self._most_uses), np.complex64), self._part1_uses
        sent[:, :start] = modem_for(*self.part1).modulate(Report(bits=part1))
        for rows, modem in self._by_size(size):
            end = start + modem.layout.uses
            sent[rows, start:end] = modem.modulate(_start_of(part2, rows, modem.format))
            sent[rows, :end], peak_to_average[rows] = within_limit(
                sent[rows, :end], self.settings.peak_limit_db
            )
        return sent, peak_to_average

    def _by_size(self, size: Array) -> Iterator[tuple[Array | slice, Modem]]:
        """The rows of each size that occurs, with their modem."""
        found = np.unique(size)
        for index in found:
            rows = slice(None) if len(found) == 1 else np.flatnonzero(size == index)  # a slice copies nothing
            yield rows, modem_for(*self.sizes[index])

    @cached_property
    def _radio(self) -> Awgn | Fading:
        if self.settings.model == "fading":
            return Fading(self.settings, self._most_uses)
        return Awgn()


def check_report(report: Report, format: ReportFormat) -> None:
    """Nothing may travel that the format, and so the overhead, does not count."""
    size = report.bits.shape[1:], report.values.shape[1:]
    if size != ((format.bits,), (format.values,)):
        raise InputError(
            f"the codec sent {report.bits.shape} bits and {report.values.shape} values, "
            f"but its format says [batch, {format.bits}] and [batch, {format.values}]; make the two agree"
        )
    if report.bits.max(initial=0) > 1:
        raise InputError("the codec sent bits other than 0 and 1; unpack its integers into bits")
    if not np.isfinite(report.values).all():
        raise InputError("the codec sent a value that is NaN or infinite; check its encoder and weights")


def _start_of(payload: Report, rows: Array | slice, format: ReportFormat) -> Report:
    return Report(bits=payload.bits[rows, : format.bits], values=payload.values[rows, : format.values])


def _place(some: Received, whole: Received, rows: Array | slice) -> None:
    """Writes `some` into the start of those rows of `whole`."""
    bits, values = some.bits.shape[1], some.values.shape[1]
    whole.bits[rows, :bits], whole.lost[rows] = some.bits, some.lost
    whole.values[rows, :values], whole.noise_var[rows, :values] = some.values, some.noise_var
