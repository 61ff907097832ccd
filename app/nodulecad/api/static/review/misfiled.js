// Reports that reached a destination under the wrong patient or study. They show until they are acknowledged.

import { ask } from "./dialogs.js";
import { button, facts, h } from "./dom.js";
import { act } from "./states.js";
import { FORMATS, MESSAGES, whose } from "./words.js";

/** `delivery` is one of the study's replaced deliveries. */
export function misfiledNotice(study_uid, delivery) {
  const { destination, filed_under: filed } = delivery;
  const text = MESSAGES[delivery.format]
    ? `nodulecad withdraws it when it sends the corrected result. Check that ${destination} no longer shows it.`
    : `nodulecad cannot delete it from ${destination}. Remove or hide this series there first.`;
  async function acknowledge() {
    const agreed = await ask({
      title: "Has the report been removed?",
      text,
      body: facts({
        "Filed under": whose(filed),
        Form: FORMATS[delivery.format] ?? MESSAGES[delivery.format],
        "Study UID": filed.study_uid,
        "Series UID": delivery.series_uid,
        "Result ID": delivery.result_id,
      }),
      confirm: "Acknowledge",
    });
    if (agreed) act({ study_uid }, "acknowledge", { delivery: delivery.id }, "Acknowledged");
  }
  const holds = delivery.status === "sent" && !MESSAGES[delivery.format] ? "holds" : "may hold";
  const wrong = filed.study_uid === study_uid ? "patient" : "study";
  return h(
    "div",
    { class: "banner line wrap misfiled" },
    h(
      "span",
      null,
      `${destination} ${holds} a report under the wrong ${wrong}: `,
      h("bdi", null, whose(filed)),
    ),
    h("a", { class: "small button", href: `#/study/${study_uid}` }, "Open the study"),
    button("Acknowledge", acknowledge, { class: "small", "data-focus": `acknowledge ${delivery.id}` }),
  );
}
