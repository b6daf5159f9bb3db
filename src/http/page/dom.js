// Views describe the whole page with `h`, and `redraw` changes only what differs. So focus, selection and
// scrolling survive polling. Strings become text nodes: nothing here parses markup.

const HOLD_MS = 2000;

export class Shape {
  /** @param {string} selector @param {Props} props @param {Child[]} children */
  constructor(selector, props, children) {
    this.selector = selector;
    this.props = props;
    this.children = children;
  }
}

/**
 * An element: `h("p.note", { title }, "text")`. Siblings with one selector are told apart by `key`, or else by order.
 * @param {string} selector A tag and its classes.
 * @param {Props | Child} [first]
 * @param {...Child} children
 */
export function h(selector, first, ...children) {
  const isProps = typeof first === "object" && first !== null && !Array.isArray(first) && !(first instanceof Shape);
  return isProps ? new Shape(selector, first, children) : new Shape(selector, {}, [first, ...children]);
}

/** @type {WeakMap<Node, Shape>} */
const shapes = new WeakMap();
/** @type {WeakMap<Node, Map<string, ChildNode>>} */
const families = new WeakMap();

/** @param {Child} child @returns {(Shape | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (typeof child === "boolean" || child === null || child === undefined || child === "") return [];
  return [child instanceof Shape ? child : String(child)];
}

/** @param {Element} parent @param {Child} children */
function patch(parent, children) {
  const before = families.get(parent) ?? new Map();
  const after = new Map();
  const counts = new Map();
  for (const child of flatten(children)) {
    const name = typeof child === "string" ? "" : `${child.selector} ${child.props.key ?? child.props.id}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    const id = `${counts.get(name)} ${name}`;
    after.set(id, typeof child === "string" ? text(before.get(id), child) : element(before.get(id), child));
    before.delete(id);
  }
  // Removing comes first, so that what stays is not moved, which would take its focus.
  for (const gone of before.values()) gone.remove();
  let next = parent.firstChild;
  for (const node of after.values()) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  families.set(parent, after);
}

/** @param {Text | undefined} node @param {string} data */
function text(node, data) {
  node ??= new Text();
  if (node.data !== data) node.data = data;
  return node;
}

/** @param {HTMLElement | undefined} node @param {Shape} shape */
function element(node, shape) {
  const [tag, ...classes] = shape.selector.split(".");
  node ??= document.createElement(tag);
  const old = shapes.get(node);
  if (old === shape) return node;
  shapes.set(node, shape);
  patch(node, shape.children);
  const className = [...classes, shape.props.class].filter(Boolean).join(" ");
  if (node.className !== className) node.className = className;
  for (const name of Object.keys({ ...old?.props, ...shape.props })) {
    const value = shape.props[name];
    if (name === "value" || name === "checked") {
      if (Reflect.get(node, name) !== value) Reflect.set(node, name, value);
    } else if (name.startsWith("on")) {
      node.addEventListener(name.slice(2), handle);
    } else if (name !== "key" && name !== "class" && value !== old?.props[name]) {
      // The content policy allows a style only as a property.
      if (name === "style") node.style.cssText = value ?? "";
      else if (value === undefined || value === false) node.removeAttribute(name);
      else node.setAttribute(name, value);
    }
  }
  return node;
}

/** @param {Event} event */
async function handle(event) {
  if (event.type === "submit") event.preventDefault();
  const work = shapes.get(/** @type {Node} */ (event.currentTarget))?.props[`on${event.type}`]?.(event);
  redraw();
  await work;
  redraw();
}

/** @type {() => Child} */
let describe = () => null;
/** @type {string | null} */
let wantsFocus = null;
let heldUntil = 0;
let isQueued = false;

/** @param {() => Child} page */
export function mount(page) {
  describe = page;
  // What moves between the press and the release takes no click.
  addEventListener("pointerdown", () => (heldUntil = performance.now() + HOLD_MS));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (heldUntil = 0));
  redraw();
}

export function redraw() {
  if (isQueued || performance.now() < heldUntil) return;
  isQueued = true;
  queueMicrotask(() => {
    isQueued = false;
    patch(document.body, describe());
    if (wantsFocus) document.getElementById(wantsFocus)?.focus();
    wantsFocus = null;
  });
}

/** Moves the focus, and so the window, at the next drawing. @param {string} id */
export function focus(id) {
  wantsFocus = id;
}
