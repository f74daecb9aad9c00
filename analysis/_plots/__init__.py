"""Plots. Each draws on the caller's axes or on new ones, returns them, and sets no global style."""

from detour.analysis._plots.bandwidth import plot_bandwidth as plot_bandwidth
from detour.analysis._plots.boxes import plot_boxes as plot_boxes
from detour.analysis._plots.cores import plot_utilization as plot_utilization
from detour.analysis._plots.designs import (
    plot_comparison as plot_comparison,
    plot_node as plot_node,
)
from detour.analysis._plots.fabrics import plot_fabric as plot_fabric
from detour.analysis._plots.fits import plot_qq as plot_qq, plot_return_levels as plot_return_levels
from detour.analysis._plots.heat_map import plot_heat_map as plot_heat_map
from detour.analysis._plots.noise import (
    plot_detours as plot_detours,
    plot_noise_profile as plot_noise_profile,
)
from detour.analysis._plots.policies import plot_policies as plot_policies
from detour.analysis._plots.scaling import plot_scaling as plot_scaling
from detour.analysis._plots.timeline import plot_timeline as plot_timeline
