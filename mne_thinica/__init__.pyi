from . import artifacts as artifacts
from . import estimators as estimators
from . import metrics as metrics
from . import simulation as simulation
from . import viz as viz
from .core.sdica.arrays import subband_ica as subband_ica
from .core.tica.arrays import thin_ica as thin_ica
from .core.tica.contrasts.terms import Cumulants as Cumulants
from .core.tica.decomposition import ConvergenceWarning as ConvergenceWarning
from .core.tica.decomposition import Decomposition as Decomposition
from .ica.reading import read_ica as read_ica
from .ica.subband import SubbandICA as SubbandICA
from .ica.thin import ThinICA as ThinICA
from .pipeline.cleaning import clean as clean
from .pipeline.description.table import describe_components as describe_components
from .pipeline.report.methods import describe_methods as describe_methods
from .pipeline.report.page import add_to_report as add_to_report
from .pipeline.report.page import write_report as write_report
from .pipeline.study.exporting import export_study as export_study
from .pipeline.study.exports.sidecars import read_export as read_export
from .pipeline.study.exports.writing import export_eeglab as export_eeglab
from .pipeline.study.running import clean_study as clean_study
from .quality.record import CleaningWarning as CleaningWarning

__version__: str
