"""What the BSs learn from ACKs and NACKs: how far to back off from the SINR that the reports promise."""

import numpy as np

from feedback.arrays import Array
from linksim.downlink.link_adaptation import stepped_offset_db

FAST_START_BLOCKS = 16
"""A user's n-th block moves its offset √(16/n) times as far, until it has had this many."""
COMMON_STEP, COMMON_DAMPING = 2.0, 10.0
"""All offsets also take twice the mean step of a slot's blocks, or less where there are few. Without that, a
user who is seldom served would still be learning when the warm-up ends."""
PAIRING_STEP, PAIRING_DAMPING = 2.0, 5.0
"""With these, `pairing_db` settles in about ten slots of 200 users, and more slowly where there are few."""
CROWDING_BLOCKS = 8
"""The blocks over which a user's usual crowding is averaged."""


class OuterLoop:
    """The back-off is a user's own offset, plus `pairing_db` times its crowding.

    A block's crowding is the mean over its subbands of log2(users who share the subband). Paired users leak
    into each other by as much as their reports are wrong, so a coarse scheme learns to pair less.
    """

    def __init__(self, users: int, bler_target: float) -> None:
        self._bler_target = bler_target
        self.offset_db: Array = np.zeros(users)
        self.pairing_db = 0.0
        """It is a property of the scheme, so all sectors learn it together."""
        self._blocks, self._usual_crowding = np.zeros((2, users))

    def back_off_db(self, crowding: Array) -> Array:
        """Both are [user]."""
        return self.offset_db + self.pairing_db * crowding

    def learn(self, is_new: Array, lost: Array, crowding: Array) -> None:
        """Takes a slot's blocks, [user]. Only first transmissions count."""
        self._blocks += is_new
        blocks = np.maximum(self._blocks, 1)
        self._usual_crowding += (
            is_new * (crowding - self._usual_crowding) / np.minimum(blocks, CROWDING_BLOCKS)
        )
        pace = is_new * np.sqrt(np.maximum(FAST_START_BLOCKS / blocks, 1))
        steps_db = stepped_offset_db(np.zeros(len(lost)), lost, self._bler_target, is_new)
        common_db = COMMON_STEP * steps_db.sum() / (is_new.sum() + COMMON_DAMPING)
        self.offset_db = stepped_offset_db(self.offset_db + common_db, lost, self._bler_target, pace)

        # If users fail more often when they are more crowded than usual, pairing costs more than was thought.
        surprise = is_new * (crowding - self._usual_crowding)
        slope = surprise @ (lost - self._bler_target) / (surprise @ surprise + PAIRING_DAMPING)
        change_db = max(PAIRING_STEP * float(slope), -self.pairing_db)
        self.pairing_db += change_db
        self.offset_db -= change_db * self._usual_crowding  # leaves the usual back-off as it is
