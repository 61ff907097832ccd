// One study: the patient, a tab for each input, and the reports.

import { noAnswerFor } from "./answers.js";
import { download, getJson } from "./api.js";
import { ctPane } from "./ct.js";
import { attempt } from "./dialogs.js";
import { button, emptyState, facts, h, redraw, section } from "./dom.js";
import { radiographPane } from "./radiograph.js";
import { act, deliveryLines, inputBadge, isSending } from "./states.js";
import { keepFresh, shortcuts } from "./view.js";
import { FORMATS, KINDS, dateAndTime, dicomDate, isWaiting, patientName } from "./words.js";

const FIRST_SHOWN = ["failed", "done", "running", "queued", "stored", "skipped"];

const styled = new Promise((onload, onerror) => {
  document.head.append(
    h("link", { rel: "stylesheet", href: import.meta.resolve("./study.css"), onload, onerror }),
  );
});

export async function showStudy(root, uid, signal) {
  const back = h("a", { class: "quiet button", href: "#/", "data-focus": "back" }, "← Worklist");
  const [header, banner, tabs] = [
    h("header", null, back),
    h("div"),
    h("nav", { class: "tabs", "aria-label": "Inputs" }),
  ];
  const [body, records] = [h("div", { class: "body" }, h("p", { class: "empty" }, "Loading…")), h("div")];
  let data, chosen, pane;

  function closePane() {
    pane?.life.abort();
    pane = null;
  }

  function draw() {
    const { study } = data;
    const inputs = study.inputs;
    const [first] = inputs.toSorted((a, b) => FIRST_SHOWN.indexOf(a.status) - FIRST_SHOWN.indexOf(b.status));
    const input = inputs.find((each) => tabKey(each) === chosen) ?? first;
    redraw(header, back, patientLine(study));
    redraw(tabs, inputs.length > 1 && inputs.map((each, index) => tab(each, index, each === input)));
    if (!input) return fail(emptyState("The study holds nothing"));
    chosen = tabKey(input);

    // Accepting a held object changes the pixels under the same UID, so a new result gets a new picture.
    const held = inputs.filter((each) => each.kind === "held").length;
    const key = [chosen, held, input.status === "done", input.suspicion].join();
    if (pane?.key !== key) {
      closePane();
      const life = new AbortController();
      const make = { radiograph: radiographPane, ct: ctPane }[input.kind] ?? plainPane;
      pane = { key, life, ...make(uid, input, AbortSignal.any([signal, life.signal])) };
      redraw(body, pane.stage, h("aside", null, pane.panel, records));
    }
    pane.update(data, input);
    redraw(records, reports(study, input), deliveries(study), analysis(study, input));
  }

  function tab(input, index, current) {
    function choose() {
      chosen = tabKey(input);
      draw();
    }
    const attributes = { "aria-pressed": String(current), "data-focus": `tab ${index}` };
    return button([`${index + 1}. ${KINDS[input.kind]}`, inputBadge(input)], choose, attributes);
  }

  function fail(state) {
    closePane();
    redraw(header, back);
    redraw(tabs);
    redraw(body, state);
  }

  await styled;
  if (signal.aborted) return;
  redraw(root, h("div", { class: "study" }, header, banner, tabs, body));
  signal.addEventListener("abort", closePane);
  shortcuts({ Escape: () => pane?.cancel?.() || (location.hash = "#/") }, signal);
  keepFresh({
    load: (cancelled) => load(uid, cancelled),
    isBusy: ({ study }) => study.inputs.some(isWaiting) || isSending(study),
    show(loaded) {
      data = loaded;
      draw();
    },
    fail,
    banner,
    signal,
  });
}

let defaultRate;

async function load(uid, signal) {
  const [summary, document, feedback] = await Promise.all([
    getJson(`studies/${uid}`, {}, signal),
    getJson(`studies/${uid}/markers`, { all: true }, signal),
    getJson(`studies/${uid}/feedback`, {}, signal),
  ]);
  defaultRate ??= (await getJson(`studies/${uid}/markers`, {}, signal)).false_marks_per_image;
  // The inputs come from the markers document, so that a status and its markers are of one moment.
  return {
    study: { ...summary, inputs: document.inputs },
    markers: document.markers ?? [],
    feedback,
    defaultRate,
  };
}

/** A held object shares its UID with the stored one. */
function tabKey(input) {
  return `${input.kind} ${input.uid}`;
}

function plainPane() {
  const panel = h("div");
  const stage = h(
    "div",
    { class: "stage" },
    emptyState("No picture", h("p", null, "This object is not shown here.")),
  );
  return { stage, panel, update: ({ study }, input) => redraw(panel, noAnswerFor(study, input)) };
}

function patientLine(study) {
  return [
    h("h1", null, h("bdi", null, patientName(study))),
    facts({
      ID: study.patient_id,
      Born: dicomDate(study.birth_date),
      Sex: study.sex,
      Accession: study.accession_number,
      Study: [dicomDate(study.study_date), study.study_description].filter(Boolean).join(" · "),
    }),
  ];
}

function reports(study, input) {
  const formats = { radiograph: Object.keys(FORMATS), ct: ["tid1500"] }[input.kind];
  if (!formats || !input.model) return null;
  const get = (format) => () =>
    attempt(() =>
      download("GET", `studies/${study.study_uid}/report`, { input: input.uid, format }, `${format}.dcm`),
    );
  const buttons = formats.map((format) =>
    button(FORMATS[format], get(format), { class: "small", "data-focus": format }),
  );
  return section("Download the report", h("div", { class: "line wrap" }, buttons));
}

function deliveries(study) {
  if (study.deliveries.length) return section("Delivery", deliveryLines(study));
  const send = button("Send", () => act(study, "resend", {}, "Sending"), {
    class: "small",
    "data-focus": "send",
  });
  return section(
    "Delivery",
    h("div", { class: "line" }, h("span", { class: "sub" }, "Not sent to a PACS"), send),
  );
}

function analysis(study, input) {
  const values = {
    Model: input.model,
    Received: dateAndTime(study.received_at),
    "Study UID": study.study_uid,
  };
  return section("Details", facts(values));
}
