// How the quality figures are written.

/** Each share's heading, and what it is a share of. */
export const MEASURES = {
  flagged: ["Flagged", "Have a mark at the operating point, of those that the detector searched"],
  partly_seen: ["Partly seen", "Part of the lungs could not be judged, whether or not the rest has a mark"],
  skipped: ["Skipped", "Not analysed, of those in scope"],
  failed: ["Failed", "The analysis failed, of those in scope"],
  agrees_with_readers: ["Agrees with readers", "Flagged where readers found a nodule, and only there"],
};

export const OUTCOMES = { failed: "Failed", skipped: "Skipped", out_of_scope: "Out of scope" };

export const whole = (number) => number.toLocaleString("en");

export function percent(share) {
  const isNearAnEnd = share < 0.0995 || share > 0.99;
  return `${Number((100 * share).toFixed(isNearAnEnd ? 1 : 0)) || (share ? "<0.1" : 0)}%`;
}

export function duration(seconds) {
  const [size, unit] = seconds >= 7200 ? [3600, "h"] : seconds >= 120 ? [60, "min"] : [1, "s"];
  return `${Number((seconds / size).toFixed(seconds / size < 10 ? 1 : 0))} ${unit}`;
}

export const interval = ({ low, high }, format) => (low == null ? "" : `${format(low)} to ${format(high)}`);
export const countOf = ({ count, total }) => `${whole(count)} of ${whole(total)}`;
export const deviceName = (name) => name || "Device not recorded";
export const modelName = (name) => name || "No model ran";
