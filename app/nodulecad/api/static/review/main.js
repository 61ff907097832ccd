// The page's frame: which view is open, and the tools in the top bar. The rest loads when it is first used.

import { download } from "./api.js";
import { ask, attempt, notice } from "./dialogs.js";
import { field, select } from "./dom.js";
import { askForName, readerName, readsBlind, setBlind } from "./reader.js";
import { watchShadowMode } from "./shadow-mode.js";
import { shortcuts } from "./view.js";
import { showWorklist } from "./worklist.js";

const element = (id) => document.getElementById(id);
let view;

async function route() {
  view?.abort();
  const { signal } = (view = new AbortController());
  const uid = location.hash.match(/^#\/study\/([0-9][0-9.]*)$/)?.[1];
  if (location.hash === "#/quality") {
    const { showQuality } = await loadView("./quality.js");
    if (!signal.aborted) showQuality(element("view"), signal);
  } else if (uid) {
    const { showStudy } = await loadView("./study.js");
    if (!signal.aborted) showStudy(element("view"), uid, signal);
  } else showWorklist(element("view"), signal);
}

function loadView(module) {
  return import(module).catch((error) => {
    element("view").replaceChildren(); // The last view must not pass for this one.
    throw new Error("The page could not be loaded in full: reload it", { cause: error });
  });
}

async function exportFeedback() {
  const agreed = await ask({
    title: "Export feedback",
    text: "The ZIP holds every labelled radiograph as it was received, with its patient data, and tables of the nodules. What readers disagree on is left out.",
    body: field("Answers", select({ name: "blind" }, { "": "All", true: "Only those of blind reads" })),
    confirm: "Export",
  });
  if (!agreed) return;
  const progress = notice("Exporting…");
  await attempt(() => download("POST", "feedback/export", agreed, "feedback.zip"));
  progress.remove();
}

async function upload(files) {
  (await import("./uploads.js")).upload(files);
}

function acceptDrops() {
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  for (const type of ["dragenter", "dragover"]) {
    addEventListener(type, (event) => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      element("drop").hidden = false;
    });
  }
  addEventListener("dragleave", (event) => (element("drop").hidden ||= !event.relatedTarget));
  addEventListener("drop", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    element("drop").hidden = true;
    // The items can be read only during the event.
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    upload(items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile()));
  });
}

function showReader() {
  element("sign-out").hidden = !sessionStorage.getItem("key") && !readerName();
  element("reader").textContent = readerName() ? `Reader: ${readerName()}` : "Enter your name";
  element("blind").checked = readsBlind();
}

const showHelp = async () => (await import("./help.js")).showHelp();

element("add-files").addEventListener("click", () => element("files").click());
element("files").addEventListener("change", ({ target }) => {
  upload([...target.files]);
  target.value = "";
});
element("export").addEventListener("click", exportFeedback);
element("help").addEventListener("click", showHelp);
element("sign-out").addEventListener("click", () => {
  sessionStorage.clear();
  location.reload();
});
element("reader").addEventListener("click", askForName);
element("blind").addEventListener("change", ({ target }) => setBlind(target.checked));
addEventListener("storage", () => dispatchEvent(new Event("identitychange"))); // From another tab.
addEventListener("identitychange", showReader);
addEventListener("hashchange", () => attempt(route));
shortcuts({ "?": showHelp });
acceptDrops();
showReader();
watchShadowMode();
attempt(route);
