// How the detector does on this hospital's images.

import { download, getJson } from "./api.js";
import { attempt } from "./dialogs.js";
import { button, emptyState, h, redraw, section, select, stylesheet } from "./dom.js";
import { keep, recall } from "./kept.js";
import { chart } from "./quality-charts.js";
import { groupTable, readerTable, reasonTable } from "./quality-tables.js";
import { countOf, deviceName, duration, interval, MEASURES, modelName, percent, whole } from "./quality-words.js";
import { keepFresh } from "./view.js";

const MODALITIES = { radiograph: ["Radiographs", "Images"], ct: ["CT", "Series"] };
const PERIODS = { 4: "4 weeks", 13: "13 weeks", 26: "26 weeks", 52: "52 weeks", 100000: "All dates" };
const REFRESH_MS = 120_000;
const WEEK_MS = 7 * 86_400_000;
const LONGEST_GAP_WEEKS = 8;

const styled = stylesheet("quality.css");
const asked = recall("quality", { modality: "radiograph", weeks: "26", device: null, model: null });

export function showQuality(root, signal) {
  const [bar, banner] = [h("div", { class: "line quality-bar" }), h("div")];
  const body = h("div", { class: "list" }, h("p", { class: "empty" }, "Loading…"));
  let latest;
  redraw(root, h("div", { class: "quality" }, bar, banner, body));

  // An empty name is one too, which a query object would leave out.
  function address(path) {
    const { modality, ...query } = asked;
    return `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null))}`;
  }
  const refresh = keepFresh({
    load: async (signal) => (await Promise.all([getJson(address("quality"), {}, signal), styled]))[0],
    show: (quality) => draw((latest = quality)),
    fail: (state) => redraw(body, state),
    isBusy: () => false,
    idleMs: REFRESH_MS,
    banner,
    signal,
  });

  function choose(changes) {
    const isLoaded = latest && "modality" in changes && asked.device === null && asked.model === null;
    keep("quality", Object.assign(asked, changes));
    body.scrollTop = 0;
    drawBar();
    if (isLoaded) draw(latest);
    else refresh({ afresh: true });
  }

  function drawBar() {
    const onchange = ({ target }) => choose({ weeks: target.value });
    const period = select({ "aria-label": "Period", "data-focus": "period", onchange }, PERIODS);
    period.value = asked.weeks;
    const narrowed = (key, nameOf) =>
      asked[key] !== null &&
      button([h("bdi", null, nameOf(asked[key])), " ✕"], () => choose({ [key]: null }), {
        class: "narrowed",
        title: "Show all",
      });
    redraw(
      bar,
      h("a", { class: "quiet button", href: "#/" }, "← Worklist"),
      h("h1", null, "Quality"),
      Object.entries(MODALITIES).map(([modality, [label]]) =>
        button(label, () => choose({ modality, device: null, model: null }), {
          "aria-pressed": String(modality === asked.modality),
          "data-focus": modality,
        }),
      ),
      period,
      narrowed("device", deviceName),
      narrowed("model", modelName),
      button("Download CSV", () => attempt(() => download("GET", address("quality.csv"), {}, "quality.csv"))),
    );
  }

  function draw(quality) {
    const part = quality[asked.modality];
    const earlier =
      quality.earlier_studies > 0 && `Studies from before ${quality.date_from} are left out: ${whole(quality.earlier_studies)}.`;
    if (!part.overall.inputs) {
      const hint = earlier || "The figures appear as studies arrive.";
      return redraw(body, emptyState(`No ${asked.modality === "ct" ? "CT" : "radiographs"} to count`, h("p", null, hint)));
    }
    const note = h("p", { class: "sub" }, "Weeks go by study date. Ranges are 95% intervals. ", earlier);
    redraw(body, h("div", { class: "sections" }, sections(part, choose), note));
  }

  drawBar();
}

function sections(part, choose) {
  const noun = MODALITIES[asked.modality][1];
  const { departures, overall } = part;
  const deviceDeparts = (name, measure) =>
    departures.some((each) => each.measure === measure && each.device === name && !each.week);
  const weekDeparts = (name, measure) =>
    departures.some((each) => each.measure === measure && each.week === name && [null, asked.device].includes(each.device));
  const by = (heading, groups, options) => groupTable(heading, groups, { noun, ...options });
  const weekTable = h("details", { ontoggle: fillWeekTable }, h("summary", null, "As a table"));
  function fillWeekTable() {
    if (weekTable.children.length > 1) return;
    weekTable.append(by("Week of", part.weeks.toReversed(), { nameOf: String, departs: weekDeparts }));
  }
  return [
    standingOut(departures, choose),
    tiles(overall, noun),
    section("By week", h("div", { class: "charts" }, charts(part, noun, weekDeparts)), weekTable),
    section(
      "By device",
      by("Device", part.devices, { nameOf: deviceName, choose: (device) => choose({ device }), departs: deviceDeparts }),
    ),
    section("By model", by("Model", part.models, { nameOf: modelName, choose: (model) => choose({ model }) })),
    h(
      "div",
      { class: "halves" },
      section("Without an answer", reasonTable(overall, noun)),
      section("Readers", readerTable(overall, noun)),
    ),
  ];
}

function standingOut(departures, choose) {
  if (!departures.length) {
    return h("p", { class: "sub" }, "No device or week stands out. Those with fewer than 20 are not judged.");
  }
  const lines = departures.map(({ device, week, measure, observed, expected }) =>
    h(
      "li",
      null,
      device !== null && button(h("bdi", null, deviceName(device)), () => choose({ device }), { class: "name" }),
      week && h("strong", null, device === null ? "Week of " : ", week of ", week),
      `: ${MEASURES[measure][0].toLowerCase()} ${percent(observed.share)} (${countOf(observed)}), `,
      `against ${percent(expected)} ${week ? "in other weeks" : "on other devices"}`,
    ),
  );
  return h("section", { class: "standing-out" }, h("h2", null, "⚠ Stands out"), h("ul", null, lines));
}

function tiles(overall, noun) {
  const tile = (label, value, note, title) =>
    h("div", { title }, h("div", { class: "sub" }, label), h("strong", null, value), h("div", { class: "sub" }, note));
  const waitTile = (label, wait, title, none) =>
    wait.count ? tile(label, duration(wait.median), `95% within ${duration(wait.p95)}`, title) : tile(label, "–", none, title);
  const apart = [
    overall.out_of_scope && `${whole(overall.out_of_scope)} out of scope`,
    overall.waiting && `${whole(overall.waiting)} waiting`,
  ];
  return h(
    "div",
    { class: "tiles" },
    tile(noun, whole(overall.inputs), apart.filter(Boolean).join(", ")),
    Object.entries(MEASURES).map(([measure, [label, meaning]]) => {
      const share = overall.shares[measure];
      return tile(label, share.total ? percent(share.share) : "–", interval(share, percent) || "None yet", meaning);
    }),
    waitTile("Time to result", overall.seconds_to_result, "Median, from arrival, of live studies", "None timed"),
    waitTile("Time to report", overall.seconds_to_report, "Until a destination had it", "None sent live"),
  );
}

/** With the weeks between that have nothing, since a device that stops sending should leave a hole. */
function withGaps(weeks) {
  return weeks.flatMap((week, index) => {
    const start = Date.parse(week.name);
    const missing = index + 1 < weeks.length ? (Date.parse(weeks[index + 1].name) - start) / WEEK_MS - 1 : 0;
    const gap = Array.from({ length: Math.min(missing, LONGEST_GAP_WEEKS) }, (_, step) => ({
      name: new Date(start + (step + 1) * WEEK_MS).toISOString().slice(0, 10),
    }));
    return [week, ...gap];
  });
}

function charts({ weeks, overall }, noun, departs) {
  const series = (pointOf) =>
    withGaps(weeks).map((week) => {
      const point = week.inputs ? pointOf(week) : {};
      return { ...point, label: week.name, title: `Week of ${week.name}: ${point.title}` };
    });
  const volume = series(({ inputs }) => ({ value: inputs, title: whole(inputs) }));
  const shareChart = ([measure, [label]]) => {
    const points = series(({ name, shares: { [measure]: share } }) => ({
      ...share,
      value: share.share,
      title: `${percent(share.share)} (${countOf(share)})`,
      departs: departs(name, measure),
    }));
    return chart(label, points, { format: percent, least: 0.02, most: 1 });
  };
  // In shadow mode nothing is reported.
  const [end, key] = overall.seconds_to_report.count ? ["report", "seconds_to_report"] : ["result", "seconds_to_result"];
  const waits = series(({ [key]: wait }) => ({ ...wait, value: wait.median, title: duration(wait.median) }));
  const scores = overall.scores.map((count, index) => ({
    value: overall.analysed ? count : null,
    label: (index / 10).toFixed(1),
    title: `${index / 10} to ${(index + 1) / 10}: ${whole(count)}`,
  }));
  return [
    chart(noun, volume, { format: whole, bars: true, least: 2 }),
    Object.entries(MEASURES).map(shareChart),
    chart(`Median time to ${end}`, waits, { format: duration, least: 1, empty: "Only live studies are timed" }),
    chart(`${noun} by score, all weeks`, scores, { format: whole, bars: true, least: 2 }),
  ];
}
