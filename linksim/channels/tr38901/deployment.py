"""One drop of a network: sites of three sectors, their users, and the channel between any two."""

from functools import cached_property

import numpy as np

from feedback.arrays import Array
from linksim.channels.base import Trajectory
from linksim.channels.tr38901.clusters import draw_rays
from linksim.channels.tr38901.large_scale import draw_large_scale
from linksim.channels.tr38901.layout import SECTOR_BEARINGS_DEG, Layout
from linksim.channels.tr38901.rays import Rays
from linksim.channels.tr38901.sector import Sector
from linksim.streams import Streams


class Deployment:
    """Sector number 3 · site + k faces 30° + k · 120°. A site's sectors share each user's loss and rays."""

    def __init__(
        self,
        model: Sector,
        streams: Streams,
        drop: int,
        sites: int,
        users_per_sector: int,
        correlated: bool = True,
    ) -> None:
        """correlated: whether users near each other have alike shadowing and spreads, as they should."""
        self._model, self._streams, self._drop = model, streams, drop
        layout, sectors = Layout(sites, model.settings.site_distance_m), 3 * sites
        rng, count = streams.get("deployment", drop), sectors * users_per_sector
        self._users = users = model.drop_users(rng, layout, sectors, count)
        together = count if correlated else 1
        self.large_scale = [
            draw_large_scale(rng, model.environment, users, site, together) for site in range(sites)
        ]
        """The links from each site to all users."""
        self.site_xy_m: Array = np.stack([layout.site_positions.real, layout.site_positions.imag], axis=1)
        """[site, 2]."""
        self.sector_bearing_deg: Array = np.tile(SECTOR_BEARINGS_DEG, sites)
        """[sector], anticlockwise from the x axis."""
        self.user_xyz_m: Array = np.stack([users.position.real, users.position.imag, users.height_m], axis=1)
        """[user, 3]."""
        self.indoor: Array = users.indoor
        """[user], bool."""

    @cached_property
    def coupling_gain(self) -> Array:
        """[user, sector]: the mean power that reaches one UE antenna from one BS port, linear.

        It has the path loss, shadowing and walls, and the antennas' gain and polarisation averaged over the
        link's rays. Its square root times the H of `links` is the channel of (7.5-30).
        """
        user, gains = np.arange(len(self.indoor)), []
        for site, large_scale in enumerate(self.large_scale):
            rays = self._rays(site)
            for k in range(3):
                ends = self._model.ends(self._users, user, np.full(len(user), k))
                gains.append(self._model.antenna_gain(rays, ends) * 10 ** (-large_scale.loss_db / 10))
        return np.stack(gains, axis=1)

    def direct_gain(self) -> Array:
        """[user, sector]: the coupling gain as the calibration defines it, linear.

        It has the same losses, but the BS's gain along the straight line, and no loss to polarisation.
        """
        antennas, gains = self._model.bs_antennas, []
        orientation = self._model.bs_orientation(np.arange(3))
        for large_scale in self.large_scale:
            aod, zod = np.radians(large_scale.direct_angles_deg[:2], dtype=np.float32)
            theta, phi = antennas.respond(aod, zod, orientation).field[:, 0]
            gains.append((theta**2 + phi**2) * 10 ** (-large_scale.loss_db / 10))
        return np.concatenate(gains).T

    def links(self, user: Array, sector: Array) -> Trajectory:
        """The channels of some pairs, both [link]: H is [link, 1, subcarrier, rx, tx], at unit power.

        A link's channel is the same whichever other links are asked for.
        """
        user, sector = np.asarray(user), np.asarray(sector)
        site = sector // 3
        rays = Rays.join([self._rays(one).select(user[site == one]) for one in np.unique(site).tolist()])
        # The joined links are sorted by site, so they are put back in the order that was asked for.
        rays = rays.select(np.argsort(np.argsort(site, kind="stable")))
        return self._model.paths(rays, self._model.ends(self._users, user, sector % 3))

    def _rays(self, site: int) -> Rays:
        """From one site to all users. Drawing them again is quick, and keeping them takes much memory."""
        rng = self._streams.get(f"rays of site {site}", self._drop)
        return draw_rays(rng, self._model.environment, self.large_scale[site])
