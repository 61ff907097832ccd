// Building elements. Strings only ever become text nodes, so nothing from a header can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Without the gaps that `condition && element` leaves. */
function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

export function h(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, attributes) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

export function field(label, control) {
  return h("label", { class: "field" }, h("span", null, label), control);
}

/** `options` maps values to labels. */
export function select(attributes, options) {
  return h(
    "select",
    attributes,
    Object.entries(options).map(([value, label]) => h("option", { value }, label)),
  );
}

export function section(title, ...children) {
  return h("section", null, h("h2", null, title), children);
}

/** Labelled values, without those that are empty. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl",
    null,
    known.map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))),
  );
}

export function emptyState(title, ...children) {
  return h("div", { class: "empty" }, h("h2", null, title), children);
}

/** Add one of this folder to the page. Resolves once it applies. */
export function stylesheet(name) {
  return new Promise((onload, onerror) => {
    document.head.append(h("link", { rel: "stylesheet", href: import.meta.resolve(`./${name}`), onload, onerror }));
  });
}

/** Replace an element's content. The keyboard's focus passes to the control with the same data-focus. */
export function redraw(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.focus;
  element.replaceChildren(...present(children));
  if (focused) element.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}
