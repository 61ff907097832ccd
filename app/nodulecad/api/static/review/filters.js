// The worklist's search and filters. They are kept in the tab, since an address would put names in the history.

import { getJson } from "./api.js";
import { field, h, select } from "./dom.js";
import { keep, recall } from "./kept.js";
import { readerName, readsBlind } from "./reader.js";
import { STATUSES } from "./words.js";

const CHOICES = {
  modality: ["Modality", { radiograph: "Radiograph", ct: "CT" }],
  finding: ["Finding", { candidates: "Candidates", no_candidate: "No candidate", incomplete: "Incomplete" }],
  review: [
    "Review",
    { unread: "Unread", unread_by_me: "Not read by me", read: "Read", disputed: "Readers disagree" },
  ],
  status: ["Status", STATUSES],
  conflict: ["Conflict", { true: "In conflict", false: "No conflict" }],
  delivery: [
    "Delivery",
    {
      failed: "Failed",
      pending: "Waiting or sending",
      sent: "Sent",
      withheld: "Withheld",
      not_sent: "Not sent",
    },
  ],
};
const ORDERS = { "": "Newest first", suspicion: "Most suspicious first" };

/** Whether the choice would tell a blind reader what was found. */
const isTelling = (name, value) => ["finding", "delivery", "order"].includes(name) || value === "disputed";

export function filterForm(signal) {
  const text = (name, placeholder, maxlength) => h("input", { name, type: "search", placeholder, maxlength });
  const date = (name) => h("input", { name, type: "date", max: "9999-12-31" });
  const form = h(
    "form",
    { class: "filters", role: "search", autocomplete: "off", onsubmit: (event) => event.preventDefault() },
    field("Patient", text("patient", "Name or ID", 200)),
    field("Accession", text("accession", "Number", 64)),
    field("From", date("date_from")),
    field("To", date("date_to")),
    field("Order", select({ name: "order" }, ORDERS)),
    Object.entries(CHOICES).map(([name, [label, options]]) =>
      field(label, select({ name }, { "": "Any", ...options })),
    ),
  );
  function fill() {
    const values = chosen();
    for (const control of form.elements) control.value = values[control.name] ?? "";
    for (const menu of form.querySelectorAll("select")) {
      menu.disabled = readsBlind() && isTelling(menu.name);
      for (const option of menu.options) option.disabled = readsBlind() && isTelling(null, option.value);
    }
  }
  form.addEventListener("input", () => keep("filters", Object.fromEntries(new FormData(form))));
  form.addEventListener("reset", () => keep("filters", {}));
  addEventListener("identitychange", fill, { signal });
  fill();
  return form;
}

function chosen() {
  const isApplied = ([name, value]) => value && !(readsBlind() && isTelling(name, value));
  return Object.fromEntries(Object.entries(recall("filters", {})).filter(isApplied));
}

const unreadByMe = () => ({ review: "unread", reader: readerName() });

/** The parameters of GET /studies. */
export function searchQuery() {
  const values = chosen();
  return values.review === "unread_by_me" ? { ...values, ...unreadByMe() } : values;
}

export function isFiltered() {
  return Object.keys(chosen()).some((name) => name !== "order");
}

/** The next study in the worklist that this reader has not read; after the last, the first. */
export async function nextUnread(uid, signal) {
  const values = chosen();
  const query = { ...values, ...(values.review !== "unread" && unreadByMe()), limit: 1 };
  for (const after of [uid, null]) {
    const [study] = (await getJson("studies", { ...query, after }, signal)).studies;
    if (study && study.study_uid !== uid) return study;
  }
  return null;
}
