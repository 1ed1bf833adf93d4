"""Finishes a sweep of `schemes.*.KEY` for own codecs, whose keys are known only once their code runs."""

from functools import partial

from feedback.settings import InputError
from linksim.plugins.catalogue import CODEC_CATALOGUE
from linksim.runner.parts import Parts
from linksim.scenario.errors import located
from linksim.scenario.schema import OwnCodec, Scenario
from linksim.scenario.study import Point
from linksim.scenario.tables import takes_wildcard


def scenario_of(point: Point, unswept: Scenario, parts: Parts) -> Scenario:
    """The point's scenario, less the keys that a wildcard gave to own codecs that do not take them."""
    wildcards = [key.split(".")[2] for key in point.swept if key.startswith("schemes.*.")]
    if not (wildcards and parts.run_own_code):
        return point.scenario
    schemes = dict(point.scenario.schemes)
    for name, scheme in point.scenario.schemes.items():
        if isinstance(scheme, OwnCodec) and isinstance(scheme.codec, str):
            with located(table=f"schemes.{name}"):
                cls = parts.once(
                    partial(CODEC_CATALOGUE.load, scheme.codec), CODEC_CATALOGUE.key, scheme.codec
                )
            written = unswept.schemes[name].model_dump(exclude_unset=True) if name in unswept.schemes else {}
            skipped = {
                key for key in wildcards if key not in written and not takes_wildcard(cls, key, written)
            }
            schemes[name] = OwnCodec.model_validate(scheme.model_dump(exclude_unset=True, exclude=skipped))
    for key in wildcards:
        if not any(key in scheme.model_fields_set for scheme in schemes.values()):
            raise InputError(f"schemes.*.{key}: no scheme has the key {key}")
    return point.scenario.model_copy(update={"schemes": schemes})
