"""Another CAD system's TID 1500 report, as highdicom writes it."""

import highdicom as hd
import numpy as np
from pydicom.sr.coding import Code

sr = hd.sr
NODULE, AORTA = Code("27925004", "SCT", "Nodule"), Code("15825003", "SCT", "Aorta")
MEASUREMENTS = [
    (Code("111047", "DCM", "Probability of cancer"), 12, "%"),
    (Code("111012", "DCM", "Certainty of Finding"), 85, "%"),
    (Code("81827009", "SCT", "Diameter"), 1.2, "cm"),
]
POINT = sr.ImageRegion3D("POINT", np.array([[-40.5, 12.0, 2.0]]), "1.2.3.8")


def marker_report(slices, region=POINT, finding=NODULE, measurements=MEASUREMENTS):
    group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(identifier="1"),
        referenced_region=region,
        finding_type=finding,
        finding_sites=[sr.FindingSite(Code("42400003", "SCT", "Upper lobe of right lung"))],
        measurements=[
            sr.Measurement(name, value, Code(unit, "UCUM", unit)) for name, value, unit in measurements
        ],
    )
    device = sr.DeviceObserverIdentifyingAttributes("1.2.3.7", name="Acme/Lung CAD")
    observer = sr.ObserverContext(Code("121007", "DCM", "Device"), device)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer), Code("25045-6", "LN", "CT"), [group]
    )
    return sr.Comprehensive3DSR(slices, content, "1.2.3.6", 1, "1.2.3.6.1", 1)
