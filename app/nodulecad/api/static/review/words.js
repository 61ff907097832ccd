// How values are written.

export const STATUSES = {
  done: "Analysed",
  queued: "Queued",
  running: "Analysing",
  stored: "Stored",
  skipped: "Not analysed",
  failed: "Analysis failed",
};

export const KINDS = { radiograph: "Radiograph", ct: "CT", other: "Other object", held: "Held object" };

export const FORMATS = {
  tid1500: "Measurement report (TID 1500)",
  chest_cad: "Chest CAD SR",
  gsps: "Presentation state",
  secondary_capture: "Secondary capture",
};

/** The forms that are no DICOM objects. */
export const MESSAGES = { hl7: "HL7 message", fhir: "FHIR report", webhook: "Webhook" };

export const isWaiting = (input) => input.status === "queued" || input.status === "running";
export const isConflict = (input) => input.kind === "held" && input.status === "failed";
export const hasSeveralPatients = (study) =>
  study.inputs.some((input) => input.other_patient && input.kind !== "held");

/** The UID of the input that a marker was found in. */
export const inputOf = (marker) => marker.series_uid ?? marker.image_uid;

export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** "Family^Given^Middle=Ideographic" as "Family, Given Middle · Ideographic". */
export function personName(name) {
  const groups = name.split("=").map((group) => {
    const [family, ...others] = group.split("^");
    return [family, others.filter(Boolean).join(" ")].filter(Boolean).join(", ");
  });
  return groups.filter(Boolean).join(" · ");
}

/** Without a name, the ID. */
export function patientName(patient) {
  return personName(patient.patient_name) || patient.patient_id || "Unknown patient";
}

export function whose(patient) {
  const id = patient.patient_id ? `ID ${patient.patient_id}` : "no ID";
  return `${personName(patient.patient_name) || "no name"} (${id})`;
}

export function dicomDate(date) {
  return date.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");
}

/** In the browser's time zone. */
export function dateAndTime(iso) {
  const time = new Date(iso);
  return new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}

/** Without the word that its badge or heading already has. */
export function reasonOf(input) {
  return input.reason?.replace(/^Conflict: (.)/, (_, first) => first.toUpperCase());
}

export function sentence(text) {
  return text && `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
}
