"""What the codecs that send each subband's eigenvectors share."""

from feedback.link import Link


def eigenvector_macc(link: Link) -> int:
    """Real multiply-accumulates of each subband's smaller Gram matrix, and of its n³ eigendecomposition."""
    small, large = sorted((min(link.subband_tones, link.grid.subcarriers) * link.grid.rx, link.grid.tx))
    return 4 * link.subbands * (small**2 * large + small**3)
