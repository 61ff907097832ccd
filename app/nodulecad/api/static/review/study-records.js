// Below an input's answer: its reports, where they went, and the study's details.

import { call, download } from "./api.js";
import { ask, attempt, toast } from "./dialogs.js";
import { button, facts, h, section } from "./dom.js";
import { act, deliveryLines, reportOf } from "./states.js";
import { FORMATS, count, dateAndTime, whose } from "./words.js";

/** A report has the marks, and some destinations get one only where there are any: a blind read shows neither. */
export function studyRecords(study, input) {
  const isAnyBlind = study.inputs.some((each) => each.blind);
  return [
    !input.blind && reports(study, input),
    !isAnyBlind && deliveries(study, input),
    details(study, input),
  ];
}

/** As "20240301_A123_1_tid1500.dcm". Without an accession number, the study's UID stands for it. */
function fileName(study, input, format) {
  const number = study.inputs.length > 1 && study.inputs.indexOf(input) + 1;
  const parts = [study.study_date, study.accession_number || study.study_uid, number, format];
  return `${parts
    .filter(Boolean)
    .join("_")
    .replace(/[^\p{L}\p{N}._-]/gu, "-")}.dcm`;
}

function reports(study, input) {
  const formats = { radiograph: Object.keys(FORMATS), ct: ["tid1500"] }[input.kind];
  if (!formats || !input.model) return null;
  const get = (format) => () =>
    attempt(() =>
      download(
        "GET",
        `studies/${study.study_uid}/report`,
        { input: input.uid, format },
        fileName(study, input, format),
      ),
    );
  const buttons = formats.map((format) =>
    button(FORMATS[format], get(format), { class: "small", "data-focus": format }),
  );
  return section("Download the report", h("div", { class: "line wrap" }, buttons));
}

function deliveries(study, input) {
  if (input.kind === "held") return null;
  const line = (text, control) => h("div", { class: "line" }, h("span", { class: "sub" }, text), control);
  const sender = (send) => button("Send", send, { class: "small", "data-focus": "send" });
  if (!study.deliveries.length) {
    const send = () => act(study, "resend", {}, "Sending");
    return section("Delivery", line("Not sent to any destination", sender(send)));
  }
  async function sendTrial() {
    const text = "Its report replaces any that was sent without the uploaded lists.";
    if (await ask({ title: "Send this result?", text, confirm: "Send" })) {
      act(study, "resend", { trial: true }, "Sending");
    }
  }
  const cancelled = study.replaced_deliveries.filter((each) => each.status === "cancelled");
  return section(
    "Delivery",
    deliveryLines(study),
    reportOf(study, input)?.trial && line("The uploaded lists' marks were not sent", sender(sendTrial)),
    cancelled.length > 0 && line(`${count(cancelled.length, "earlier report")} replaced before being sent`),
  );
}

function details(study, input) {
  const values = {
    Model: input.model,
    Received: dateAndTime(study.received_at),
    "Study UID": study.study_uid,
  };
  const deleting = button("Delete the study…", () => erase(study), {
    class: "small danger",
    "data-focus": "delete",
  });
  return section("Details", facts(values), h("div", null, deleting));
}

async function erase(study) {
  const agreed = await ask({
    title: `Delete the study of ${whose(study)}?`,
    text: "Its images, results and every reader's answers are deleted for good. What a PACS or RIS has received stays there.",
    confirm: "Delete",
  });
  if (!agreed) return;
  await attempt(async () => {
    await call("DELETE", `studies/${study.study_uid}`);
    location.hash = "#/";
    toast("The study is deleted");
  });
}
