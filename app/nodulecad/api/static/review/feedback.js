// Sending a reader's feedback, and reading what has been said of an image.

import { call } from "./api.js";
import { ask, attempt } from "./dialogs.js";
import { field, h } from "./dom.js";
import { announceChange } from "./view.js";
import { dateAndTime } from "./words.js";

const VERDICTS = {
  accepted: "Accepted",
  rejected: "Rejected",
  added: "Added",
  normal: "Read as free of nodules",
};

// One change at a time, so that the last key pressed is the verdict that stands.
let changes = Promise.resolve();

function change(work) {
  changes = changes.then(() => attempt(work)).then(announceChange);
}

/** Of a marker or an entry. A nodule that is drawn on a marker's very centre is no verdict on that marker. */
export const placeOf = ({ x, y, verdict }) => `${x},${y}${verdict === "added" ? " added" : ""}`;

/** The latest entry on each place. That on the whole image is under WHOLE_IMAGE. */
export function standing(entries) {
  return new Map(entries.map((entry) => [placeOf(entry), entry]));
}

export const WHOLE_IMAGE = placeOf({ x: null, y: null });

export function signature(entry) {
  return `${VERDICTS[entry.verdict]} by ${entry.reader}, ${dateAndTime(entry.created_at)}`;
}

export function give(studyUid, imageUid, verdict, { x, y, diameter_px } = {}) {
  change(async () => {
    const reader = await readerName();
    if (!reader) return;
    const body = JSON.stringify({ image_uid: imageUid, verdict, x, y, diameter_px, reader });
    await call("POST", `studies/${studyUid}/feedback`, { body, type: "application/json" });
  });
}

export function withdraw(studyUid, entry) {
  change(async () => {
    const own = entry.reader === sessionStorage.getItem("reader");
    if (
      own ||
      (await ask({ title: "Withdraw this feedback?", text: `${signature(entry)}.`, confirm: "Withdraw" }))
    ) {
      await call("DELETE", `studies/${studyUid}/feedback/${entry.id}`);
    }
  });
}

async function readerName() {
  if (!sessionStorage.getItem("reader")) {
    const input = h("input", {
      name: "reader",
      required: true,
      maxlength: 64,
      pattern: ".*\\S.*",
      autocomplete: "off",
    });
    const text = "Feedback is stored with your name and the time.";
    const values = await ask({
      title: "Who is reading?",
      text,
      body: field("Your name", input),
      confirm: "Continue",
    });
    if (values) sessionStorage.setItem("reader", values.reader.trim());
    dispatchEvent(new Event("identitychange"));
  }
  return sessionStorage.getItem("reader");
}
