// One study: the patient, a tab for each input, and the reports.

import { noAnswerFor } from "./answers.js";
import { getJson } from "./api.js";
import { concealed } from "./blind.js";
import { conflictPane } from "./conflict.js";
import { ctPane } from "./ct.js";
import { attempt, toast } from "./dialogs.js";
import { button, emptyState, facts, h, redraw, stylesheet } from "./dom.js";
import { nextUnread } from "./filters.js";
import { misfiledNotice } from "./misfiled.js";
import { radiographPane } from "./radiograph.js";
import { readerName } from "./reader.js";
import { isSending, reportOf } from "./states.js";
import { studyRecords } from "./study-records.js";
import { firstToShow, tab, tabKey, withCounts } from "./study-tabs.js";
import { keepFresh, shortcuts } from "./view.js";
import { dicomDate, hasSeveralPatients, isConflict, isWaiting, patientName } from "./words.js";

const PANES = { radiograph: radiographPane, ct: ctPane };

const styled = stylesheet("study.css");

export async function showStudy(root, uid, signal) {
  const back = h("a", { class: "quiet button", href: "#/", "data-focus": "back" }, "← Worklist");
  const next = button("Next unread →", goToNext, {
    class: "next",
    title: "Next unread study (S)",
    "data-focus": "next",
  });
  const [header, banner, tabs] = [
    h("header", null, back),
    h("div"),
    h("nav", { class: "tabs", "aria-label": "Inputs" }),
  ];
  const [body, records] = [h("div", { class: "body" }, h("p", { class: "empty" }, "Loading…")), h("div")];
  const warnings = h("div");
  let loaded, pane;
  let chosen = history.state?.tab;

  function goToNext() {
    attempt(async () => {
      const study = await nextUnread(uid, signal);
      if (study) location.hash = `#/study/${study.study_uid}`;
      else toast("No other study in the worklist is unread");
    });
  }

  function choose(input) {
    chosen = tabKey(input);
    history.replaceState({ tab: chosen }, "");
  }

  function closePane() {
    pane?.life.abort();
    pane = null;
  }

  function draw() {
    if (!loaded) return;
    const data = withCounts(concealed(loaded));
    const { study } = data;
    const inputs = study.inputs;
    const input = inputs.find((each) => tabKey(each) === chosen) ?? firstToShow(inputs);
    // A result is only ever shown under its own patient.
    redraw(header, back, patientLine((input?.kind !== "held" && input?.other_patient) || study), next);
    redraw(warnings, severalPatients(study), misfiled(study));
    const open = (each) => () => {
      choose(each);
      draw();
    };
    redraw(
      tabs,
      inputs.length > 1 && inputs.map((each, index) => tab(each, index, each === input, open(each))),
    );
    if (!input) return fail(emptyState("The study holds nothing"));
    // While analyses run, a more suspicious input may yet come first, unless the reader has started on this one.
    if (!inputs.some(isWaiting)) chosen = tabKey(input);
    body.onpointerdown = () => choose(input);

    // Accepting a held object changes the pixels under the same UID, so a new result gets a new picture.
    const held = inputs.filter((each) => each.kind === "held").length;
    // A CT's pane follows its slices by itself, and a review that is sent makes a report.
    const reported = input.kind !== "ct" && reportOf(study, input)?.created_at;
    const { suspicion } = loaded.study.inputs[inputs.indexOf(input)];
    const key = [chosen, held, input.status === "done", suspicion, reported].join();
    if (pane?.key !== key) {
      closePane();
      const life = new AbortController();
      const make = isConflict(input) ? conflictPane : (PANES[input.kind] ?? plainPane);
      pane = { key, life, ...make(uid, input, AbortSignal.any([signal, life.signal])) };
      redraw(body, pane.stage, h("aside", null, pane.panel, records));
    }
    pane.update(data, input);
    redraw(records, studyRecords(study, input));
  }

  function fail(state) {
    loaded = null;
    closePane();
    redraw(header, back);
    redraw(warnings);
    redraw(tabs);
    redraw(body, state);
  }

  await styled;
  if (signal.aborted) return;
  redraw(root, h("div", { class: "study" }, header, banner, warnings, tabs, body));
  signal.addEventListener("abort", closePane);
  shortcuts({ Escape: () => pane?.cancel?.() || (location.hash = "#/"), s: goToNext }, signal);
  for (const type of ["answerchange", "identitychange"]) addEventListener(type, draw, { signal });
  keepFresh({
    load: (cancelled) => load(uid, cancelled),
    isBusy: ({ study }) =>
      study.inputs.some(isWaiting) ||
      isSending(study) ||
      study.inputs.filter(isConflict).length !== study.conflicts.length,
    show(data) {
      loaded = data;
      draw();
    },
    fail,
    banner,
    signal,
  });
}

async function load(uid, signal) {
  const reader = readerName();
  const [summary, document, feedback] = await Promise.all([
    getJson(`studies/${uid}`, {}, signal),
    getJson(`studies/${uid}/markers`, { all: true }, signal),
    getJson(`studies/${uid}/feedback`, { reader }, signal),
  ]);
  // The inputs come from the markers document, so that a status and its markers are of one moment.
  return {
    study: { ...summary, inputs: document.inputs },
    markers: document.markers ?? [],
    feedback,
    reader,
  };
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

function severalPatients(study) {
  const text = "This study holds objects of more than one patient. The heading names the open tab's.";
  return hasSeveralPatients(study) && h("p", { class: "banner" }, text);
}

function misfiled(study) {
  const open = study.replaced_deliveries.filter((each) => each.misfiled && !each.acknowledged_at);
  return open.map((each) => misfiledNotice(study.study_uid, each));
}
