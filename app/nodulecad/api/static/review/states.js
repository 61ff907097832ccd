// The state of inputs and deliveries, and the buttons that act on it.

import { call } from "./api.js";
import { ask, attempt, toast } from "./dialogs.js";
import { button, h } from "./dom.js";
import { announceChange } from "./view.js";
import { MESSAGES, STATUSES, isConflict } from "./words.js";

const DELIVERIES = {
  failed: "Failed",
  owed: "Correction withheld",
  waiting: "Waiting",
  queued: "Sending",
  withheld: "Withheld",
  sent: "Sent",
};

export function badge(kind, text) {
  return h("span", { class: `badge ${kind}` }, text);
}

export function inputBadge(input) {
  return isConflict(input) ? badge("failed", "Conflict") : badge(input.status, STATUSES[input.status]);
}

const underWay = new Set();

/** Resolves to whether it was done. The second click of a double click does nothing. */
export async function act(study, action, query, done) {
  const key = JSON.stringify([study.study_uid, action, query]);
  if (underWay.has(key)) return false;
  underWay.add(key);
  let succeeded = false;
  await attempt(async () => {
    await call("POST", `studies/${study.study_uid}/${action}`, { query });
    succeeded = true;
    toast(done);
    announceChange();
  });
  underWay.delete(key);
  return succeeded;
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
    const isDelivered = worst.status === "sent";
    const isWithheld = worst.status === "withheld" || worst.status === "owed";
    const told = isDelivered ? deliveries.find((each) => each.reason) : worst;
    async function resend() {
      const question = { title: `Send it to ${destination}?`, text: `${worst.reason}.`, confirm: "Send" };
      if (isWithheld && !(await ask(question))) return;
      const ids = MESSAGES[worst.format] ? "message IDs" : "UIDs";
      const text = `${destination} has already stored this study's reports. They keep their ${ids}.`;
      if (isDelivered && !(await ask({ title: "Send them again?", text, confirm: "Send again" }))) return;
      act(study, "resend", { destination, again: isDelivered }, `Sending to ${destination}`);
    }
    return h(
      "div",
      { class: "delivery" },
      h(
        "div",
        { class: "line" },
        badge(label === "Retrying" ? "waiting" : worst.status, label),
        h("span", { title: MESSAGES[worst.format] ?? "DICOM" }, destination),
        deliveries.some((each) => each.status !== "waiting") &&
          button(isDelivered ? "Send again" : isWithheld ? "Send" : "Resend", resend, {
            class: "small",
            "data-focus": `resend ${study.study_uid} ${destination}`,
          }),
      ),
      worst.status !== "withheld" && told?.reason && h("p", { class: "reason" }, told.reason),
    );
  });
}

export function reportOf(study, input) {
  return study.reports.find((each) => each.input_uid === input.uid);
}

export function isSending(study) {
  return study.deliveries.some((each) => each.status === "queued" && !each.reason);
}
