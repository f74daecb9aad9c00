"""What a result tells: the causes of its slowdown, larger machines, and which scheduler to use."""

from typing import TYPE_CHECKING

from detour._base.lazy import lazy_names

if TYPE_CHECKING:
    from detour.analysis._advice.advise import advise as advise
    from detour.analysis._advice.answer import Advice as Advice
    from detour.analysis._causes.explain import (
        Cause as Cause,
        Explanation as Explanation,
        explain as explain,
    )
    from detour.analysis._causes.perfetto import write_perfetto as write_perfetto
    from detour.analysis._causes.stragglers import Balance as Balance, Straggler as Straggler
    from detour.analysis._evt.block_size import (
        BlockSizeTest as BlockSizeTest,
        choose_block_size as choose_block_size,
    )
    from detour.analysis._evt.checks import FitCheck as FitCheck, check_fit as check_fit
    from detour.analysis._evt.gev import GEV as GEV, fit_gev as fit_gev
    from detour.analysis._evt.measured import (
        Intervals as Intervals,
        read_intervals as read_intervals,
    )
    from detour.analysis._evt.samples import block_maxima as block_maxima, smooth as smooth
    from detour.analysis._plots import (
        plot_bandwidth as plot_bandwidth,
        plot_boxes as plot_boxes,
        plot_comparison as plot_comparison,
        plot_detours as plot_detours,
        plot_fabric as plot_fabric,
        plot_heat_map as plot_heat_map,
        plot_node as plot_node,
        plot_noise_profile as plot_noise_profile,
        plot_policies as plot_policies,
        plot_qq as plot_qq,
        plot_return_levels as plot_return_levels,
        plot_scaling as plot_scaling,
        plot_timeline as plot_timeline,
        plot_utilization as plot_utilization,
    )
    from detour.analysis._predict.predict import predict as predict
    from detour.analysis._predict.prediction import Prediction as Prediction
    from detour.analysis._predict.profile import (
        NoiseProfile as NoiseProfile,
        noise_profile as noise_profile,
    )
    from detour.analysis._predict.trace_sample import TraceSample as TraceSample
    from detour.analysis._report import write_report as write_report
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__)
