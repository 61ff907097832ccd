// The answer for one input. "No candidate", "not analysed" and "analysis failed" must never look alike.

import { ask } from "./dialogs.js";
import { button, h } from "./dom.js";
import { act, retryButton } from "./states.js";
import { count, isConflict, isWaiting, reasonOf, sentence } from "./words.js";

const NO_CLAIM = "This says nothing about whether there is a nodule.";

function card(kind, title, ...children) {
  return h("div", { class: `answer ${kind}`, role: "status" }, h("h2", null, title), children);
}

/** For an analysed input with so many markers at the operating point. */
export function answerFor(study, shown) {
  const incomplete = study.inputs.some((input) => input.status === "failed" || isWaiting(input));
  const caveat = incomplete && h("p", null, "Another input of this study has failed or is still waiting.");
  if (shown) return card("positive", count(shown, "nodule candidate"), caveat);
  if (caveat)
    return card(
      "skipped",
      "Study incomplete",
      h("p", null, "This input has no candidate at this operating point."),
      caveat,
    );
  return card(
    "negative",
    "No candidate at this operating point",
    h("p", null, "Other disease was not assessed."),
  );
}

/** For an input in any state but done. */
export function noAnswerFor(study, input) {
  const reason = input.reason && h("p", null, sentence(reasonOf(input)));
  const noClaim = h("p", { class: "sub" }, NO_CLAIM);
  if (isConflict(input)) return card("failed", "Conflict", reason, conflictActions(study, input));
  if (isWaiting(input))
    return card("waiting", input.status === "queued" ? "Queued for analysis" : "Analysing…", reason);
  if (input.status === "failed") {
    return card(
      "failed",
      "Analysis failed",
      reason,
      noClaim,
      input.kind !== "other" && retryButton(study, input),
    );
  }
  const stored =
    input.status === "stored" && h("p", null, "The series is stored. Drop its marker lists on this page.");
  return card("skipped", "Not analysed", reason, stored, noClaim);
}

function conflictActions(study, input) {
  const resolver = (action, label, text) =>
    button(
      label,
      async () => {
        if (await ask({ title: `${label} the held object?`, text, confirm: label })) {
          act(study, "resolve", { action, input: input.uid }, "The conflict is resolved");
        }
      },
      { "data-focus": action },
    );
  return [
    h("p", { class: "sub" }, "The object is held, and has not been analysed."),
    h(
      "div",
      { class: "line" },
      resolver(
        "accept",
        "Accept",
        "It replaces the stored pixels or patient ID. Feedback on a replaced image is deleted.",
      ),
      resolver("discard", "Discard", "It is deleted, and what is stored stays as it is."),
    ),
  ];
}
