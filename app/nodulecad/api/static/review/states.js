// The state of inputs and deliveries, and the buttons that act on it.

import { call } from "./api.js";
import { attempt, toast } from "./dialogs.js";
import { button, h } from "./dom.js";
import { announceChange } from "./view.js";
import { STATUSES, isConflict } from "./words.js";

const DELIVERIES = { failed: "Failed", waiting: "Waiting", queued: "Sending", sent: "Sent" };

export function badge(kind, text) {
  return h("span", { class: `badge ${kind}` }, text);
}

export function inputBadge(input) {
  return isConflict(input) ? badge("failed", "Conflict") : badge(input.status, STATUSES[input.status]);
}

export function act(study, action, query, done) {
  return attempt(async () => {
    await call("POST", `studies/${study.study_uid}/${action}`, { query });
    toast(done);
    announceChange();
  });
}

/** For all the study's failed inputs, or for one. */
export function retryButton(study, input) {
  const retry = () => act(study, "retry", { input: input?.uid }, "Queued for analysis");
  return button("Retry", retry, { class: "small", "data-focus": `retry ${study.study_uid}` });
}

/** One line for each destination, in the state of its least advanced report. */
export function deliveryLines(study) {
  const order = Object.keys(DELIVERIES);
  return [...Map.groupBy(study.deliveries, (each) => each.destination)].map(([destination, deliveries]) => {
    const [worst] = deliveries.toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status));
    const label = worst.status === "queued" && worst.reason ? "Retrying" : DELIVERIES[worst.status];
    const resend = () => act(study, "resend", { destination }, `Sending to ${destination}`);
    return h(
      "div",
      { class: "delivery" },
      h(
        "div",
        { class: "line" },
        badge(label === "Retrying" ? "waiting" : worst.status, label),
        h("span", null, destination),
        deliveries.some((each) => each.status !== "waiting") &&
          button("Resend", resend, {
            class: "small",
            "data-focus": `resend ${study.study_uid} ${destination}`,
          }),
      ),
      worst.status !== "sent" && worst.reason && h("p", { class: "reason" }, worst.reason),
    );
  });
}

export function isSending(study) {
  return study.deliveries.some((each) => each.status === "queued" && !each.reason);
}
