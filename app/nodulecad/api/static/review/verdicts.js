// What readers have said of a radiograph or a CT series, and the buttons by which this reader answers.

import { finishDrawing } from "./blind.js";
import { ask } from "./dialogs.js";
import { button, field, h, section, select } from "./dom.js";
import { discard, give, saveAgain, unsavedOn, withdraw } from "./feedback.js";
import { badge } from "./states.js";
import { dateAndTime } from "./words.js";

const SAID = {
  accepted: "Accepted",
  rejected: "Rejected",
  added: "Added",
  normal: "Read as free of nodules",
};
const EXPORTED = {
  nodules: "The feedback export has this image with its nodules.",
  normal: "The feedback export has this image as normal.",
};
const NOTHING_SAID = { entries: [], places: [], mine: [], stored: true };

const isVerdictOnMark = (entry) => entry.verdict === "accepted" || entry.verdict === "rejected";

/** The service's feedback on an input, with entries in place of their numbers. Each says if it `isMine`. */
export function feedbackOf(data, input) {
  const feedback = data.feedback.find((each) => each.image_uid === input.uid) ?? NOTHING_SAID;
  const entries = feedback.entries.map((entry) => ({ ...entry, isMine: feedback.mine.includes(entry.id) }));
  const entry = (id) => entries.find((each) => each.id === id);
  const places = feedback.places.map((place) => ({
    state: place.state,
    mark: entry(place.mark),
    movedTo: place.moved_to,
    entries: place.entries.map(entry),
    standing: place.standing.map(entry),
  }));
  return { ...feedback, studyUid: data.study.study_uid, input, entries, places };
}

/** Where a reader has judged this marker of the detector's, in this analysis or in an earlier one. */
export function placeAt(feedback, { x, y, z = null }) {
  const isOnIt = (entry) => isVerdictOnMark(entry) && entry.x === x && entry.y === y && entry.z === z;
  const hasMovedHere = ({ movedTo: to }) => to && to.x === x && to.y === y && (to.z ?? null) === z;
  return feedback.places.find((place) => place.entries.some(isOnIt) || hasMovedHere(place));
}

/** The nodules that only readers have marked: drawn, or accepted from an earlier analysis. */
export function readersPlaces(feedback, markers) {
  const onMarkers = markers.map((marker) => placeAt(feedback, marker));
  return feedback.places.filter((place) => !onMarkers.includes(place) && place.mark.verdict !== "rejected");
}

/** The class that gives a mark its colour. */
export function toneOf(place, agreed = "accepted") {
  return { nodule: agreed, rejected: "rejected", disputed: "disputed" }[place?.state] ?? "open";
}

export const myVerdict = (place) =>
  place?.entries.findLast((entry) => entry.isMine && isVerdictOnMark(entry));

/** To say the same again leaves the verdict, and a settlement stays one. */
export function judge(feedback, { x, y, z }, place, verdict) {
  const mine = myVerdict(place);
  if (mine?.verdict === verdict && mine.settles) return;
  give(feedback.studyUid, feedback.input.uid, verdict, { x, y, z: z ?? undefined });
}

/** The first click may have put another button under the pointer, so a second one does nothing. */
function control(label, name, action, attributes) {
  const once = (event) => event.detail < 2 && action();
  return button(label, once, { class: "small", "data-focus": name, ...attributes });
}

/** Accept and Reject, except for a mark that this reader drew. `place` may be missing. */
export function verdictButtons(feedback, mark, place, onPress = () => {}) {
  const at = [mark.x, mark.y, mark.z].join();
  if (mark.verdict === "added" && place.entries.some((entry) => entry.isMine && entry.verdict === "added"))
    return [];
  return Object.entries({ accepted: "Accept", rejected: "Reject" }).map(([verdict, label]) => {
    function press() {
      onPress();
      judge(feedback, mark, place, verdict);
    }
    const pressed = String(myVerdict(place)?.verdict === verdict);
    return control(label, `${verdict} ${at}`, press, { class: `small ${verdict}`, "aria-pressed": pressed });
  });
}

/** Each reader's word on a place, and whether they disagree. */
export function verdictLines(feedback, place) {
  if (!place) return null;
  const settling = control("Settle…", `settle ${place.mark.id}`, () => settle(feedback, place));
  return h(
    "div",
    { class: "verdicts" },
    place.entries.map((entry) => verdictLine(feedback, entry, place)),
    place.state === "disputed" &&
      h("div", { class: "line" }, badge("disputed", "Readers disagree"), settling),
  );
}

function verdictLine(feedback, entry, place) {
  const isOverruled = place && !place.standing.some((each) => each.reader === entry.reader);
  const isNamesake = (other) => other.reader === entry.reader && other.key_name !== entry.key_name;
  const notes = [
    feedback.entries.some(isNamesake) && `key ${entry.key_name}`,
    entry.blind && "blind",
    entry.settles && "settles it",
    isOverruled && "overruled",
    dateAndTime(entry.created_at),
  ];
  const undo = () => withdraw(feedback.studyUid, entry);
  const isUndoneHere = entry.isMine && !(place && entry.verdict === "normal");
  return h(
    "div",
    { class: `line verdict ${entry.verdict}` },
    h(
      "p",
      null,
      `${SAID[entry.verdict]} by `,
      h("bdi", null, entry.reader),
      h("span", { class: "sub" }, ` ${notes.filter(Boolean).join(" · ")}`),
    ),
    isUndoneHere &&
      control(entry.verdict === "added" ? "Remove" : "Withdraw", `undo ${entry.id}`, undo, {
        class: "small quiet",
      }),
  );
}

async function settle(feedback, { mark: { x, y, z } }) {
  const values = await ask({
    title: "Settle the disagreement",
    text: "Your decision overrules the verdicts so far, which stay on record.",
    body: field(
      "Decision",
      select(
        { name: "verdict", required: true },
        { "": "Choose…", accepted: "It is a nodule", rejected: "It is no nodule" },
      ),
    ),
    confirm: "Settle",
  });
  if (values)
    give(feedback.studyUid, feedback.input.uid, values.verdict, { x, y, z: z ?? undefined, settles: true });
}

/** The reader's word on the whole input. `startAdding` lets them mark a nodule. */
export function readingSection(feedback, startAdding) {
  const { studyUid, input } = feedback;
  const normals = feedback.entries.filter((entry) => entry.verdict === "normal");
  const isMyNodule = (entry) => entry.isMine && ["accepted", "added"].includes(entry.verdict);
  const hasNodule = feedback.entries.some(isMyNodule);
  const isNormal = !hasNodule && normals.some((entry) => entry.isMine);
  const unsaved = unsavedOn(input.uid);
  const whole = input.kind === "ct" ? "series" : "image";
  return section(
    "Your reading",
    h(
      "div",
      { class: "line wrap" },
      control(input.blind ? "Mark a nodule" : "Add a missed nodule", "add", startAdding),
      control(`No nodule in this ${whole}`, "normal", () => isNormal || give(studyUid, input.uid, "normal"), {
        "aria-pressed": String(isNormal),
        disabled: hasNodule || unsaved.length > 0,
      }),
      input.blind &&
        hasNodule &&
        control("Finish and show the marks", "finish", () => finishDrawing(input.uid), {
          class: "small primary",
        }),
    ),
    unsaved.map(unsavedNotice),
    normals.map((entry) => verdictLine(feedback, entry)),
    exportNote(feedback),
  );
}

function unsavedNotice(answer, index) {
  return h(
    "div",
    { class: "not-saved", role: "alert" },
    h("p", null, `Your nodule is not saved. ${answer.cause}.`),
    h(
      "div",
      { class: "line" },
      control("Save again", `save ${index}`, () => saveAgain(answer)),
      control("Discard", `discard ${index}`, () => discard(answer), { class: "small quiet" }),
    ),
  );
}

function exportNote({ input, label, review, stored }) {
  const note = (text) => h("p", { class: "sub" }, text);
  if (review === "disputed") return note("The feedback export leaves this out until the readers agree.");
  if (input.kind === "ct") return label && note("The feedback export has this series.");
  if (review === "read" && !stored)
    return note("The image has been deleted, so it is not in the feedback export.");
  return label && note(EXPORTED[label]);
}
