"""Tables, figures and the HTML report, from result folders alone.

Matplotlib is imported when the first figure is drawn.
"""

from analysis.canvas import save_figure
from analysis.comparison import Comparison, compare
from analysis.curves import plot, plot_distribution
from analysis.headline import finding
from analysis.markup import save_table, to_latex, to_markdown
from analysis.network_figures import plot_report_loss, plot_users
from analysis.network_gains import network_gains
from analysis.nmse_table import nmse_by_ratio
from analysis.notes import notes
from analysis.pictures import plot_channels, plot_timeline
from analysis.report import write_report
from analysis.results import Results, ResultsError, load
from analysis.sgcs_table import sgcs_by_payload
from analysis.sweep_table import metric_by_sweep
from analysis.tables import summary

__all__ = [
    "Comparison",
    "Results",
    "ResultsError",
    "compare",
    "finding",
    "load",
    "metric_by_sweep",
    "network_gains",
    "nmse_by_ratio",
    "notes",
    "plot",
    "plot_channels",
    "plot_distribution",
    "plot_report_loss",
    "plot_timeline",
    "plot_users",
    "save_figure",
    "save_table",
    "sgcs_by_payload",
    "summary",
    "to_latex",
    "to_markdown",
    "write_report",
]
