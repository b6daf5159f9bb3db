// What several views are built from.

import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { sentence, shown } from "./text.js";
import { count, number } from "./words.js";

/** @param {Child} title @param {...Child} more */
export const alert = (title, ...more) => h("div.alert", title && [h("b", title), " "], more);

/** @param {Error} error */
export function failure(error) {
  const title = !(error instanceof Refusal) ? "No answer." : error.status === 403 ? "Not allowed." : "The broker says:";
  return h("div.alert", { role: "alert" }, h("b", title), " ", sentence(error.message));
}

/**
 * For a right that the outline shows to be lacking. To ask anyway would log a denial each second.
 * @param {string} right
 */
export const refusal = (right) => alert("Not allowed.", `This needs ${right}, which ACLs do not give you.`);

/**
 * @template T
 * @param {Api.Answer<T>} answer
 * @param {(data: T) => Child} draw
 */
export const loaded = ({ data, error }, draw) => (error ? failure(error) : data ? draw(data) : h("p.soft", "Loading…"));

/** @param {Child} title @param {...Child} more */
export const heading = (title, ...more) => h("div.heading", h("h2", { id: "name", tabindex: -1 }, title), more);

/** @param {Child} label @param {(event: MouseEvent) => unknown} onclick @param {Props} [props] */
export const button = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);

/**
 * A box for text that the browser must neither remember nor send to a spelling service.
 * @template {string} Name
 * @param {Record<Name, string>} state
 * @param {Name} name
 * @param {Props} props
 */
export const input = (state, name, props) =>
  h("input", {
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    dir: "auto",
    value: state[name],
    ...props,
    oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => (state[name] = target.value),
  });

/**
 * @template {string} Name
 * @param {Record<Name, string>} state
 * @param {Name} name
 * @param {Record<string, string>} labels
 * @param {Props} props
 */
export const select = (state, name, labels, props) =>
  h(
    "select",
    {
      value: state[name],
      ...props,
      oninput: (/** @type {{target: HTMLSelectElement}} */ { target }) => (state[name] = target.value),
    },
    Object.entries(labels).map(([value, label]) => h("option", { value }, label)),
  );

/** @param {string} name @param {string} filter */
export const isFilteredIn = (name, filter) => name.toLowerCase().includes(filter.trim().toLowerCase());

/**
 * On a narrow screen each row is a block, and its cells carry their titles.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => unknown} keyOf
 * @param {Record<string, (item: T) => Child>} columns A title that begins with `#` is of numbers.
 */
export function table(items, keyOf, columns) {
  const all = Object.entries(columns).map(([title, cell]) => ({
    title: title.replace("#", ""),
    cell,
    kind: title.startsWith("#") && "number",
  }));
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        all.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title)),
      ),
    ),
    h(
      "tbody",
      items.map((item) =>
        h(
          "tr",
          { key: keyOf(item) },
          all.map(({ title, cell, kind }) => h("td", { class: kind, "data-title": title }, h("div", cell(item)))),
        ),
      ),
    ),
  );
}

/** Those that have a value. @param {Record<string, Child>} rows */
export const facts = (rows) =>
  h(
    "dl.facts",
    Object.entries(rows).map(
      ([name, value]) => (value || value === 0) && h("div", { key: name }, h("dt", name), h("dd", value)),
    ),
  );

/** @param {Record<string, Child>} all */
export const figures = (all) =>
  h(
    "dl.figures",
    Object.entries(all).map(([name, value]) => h("div.card", h("dt", name), h("dd.figure", value))),
  );

/** @param {Child[]} items */
export const bullets = (items) =>
  items.length > 0 &&
  h(
    "ul",
    items.map((item) => h("li", item)),
  );

/** @param {string} topic */
export const topicLink = (topic) => h("a", { href: `#${topic}` }, shown(topic));

/** How much of a long list is drawn. */
export class Limit {
  /** @param {number} most */
  constructor(most) {
    this.most = most;
  }

  /** @template T @param {T[]} items */
  of(items) {
    return items.slice(0, this.most);
  }

  /**
   * Says what is left out, and offers more.
   * @param {unknown[]} items
   * @param {string} noun
   * @param {string} [id]
   */
  rest(items, noun, id) {
    return (
      items.length > this.most &&
      h(
        "p.more",
        { key: noun },
        h("small", `Showing ${number(this.most)} of ${count(items.length, noun)}.`),
        button(`Show more ${noun}s`, () => (this.most *= 2), { id }),
      )
    );
  }
}

/** The topic on show, and the state of each of its views. @type {{id: string, states: Map<unknown, any>} | null} */
let kept = null;

/** Those states hold keys. */
export const dropTopicStates = () => (kept = null);

/**
 * A view's state, which starts afresh for another topic, even one of the same name.
 * @template T
 * @param {() => T} fresh
 * @returns {(topic: Api.Topic) => T}
 */
export function perTopic(fresh) {
  return ({ id }) => {
    if (kept?.id !== id) kept = { id, states: new Map() };
    if (!kept.states.has(fresh)) kept.states.set(fresh, fresh());
    return kept.states.get(fresh);
  };
}
