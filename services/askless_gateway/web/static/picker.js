// Choosing a class by typing. Nothing is chosen until the person types or moves.

import { $, el } from "./dom.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 8, PageUp: -8 };
const SIDES = { ArrowRight: 1, ArrowLeft: -1 };

/** Without case, accents or punctuation, and with a space before each word. */
function fold(text) {
  const bare = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ß", "ss");
  return ` ${bare.replace(/[^\p{L}\p{N}]+/gu, " ").trim()}`;
}

/** Lower is better, and -1 is no match. */
function rank(choice, typed, query, words) {
  return [
    choice.name.toLowerCase() === typed,
    choice.folded === query || choice.path === query,
    words.length && choice.folded.startsWith(query),
    words.length && words.every((word) => choice.folded.includes(` ${word}`)),
    words.length && words.every((word) => choice.path.includes(` ${word}`)),
    words.length ? words.every((w) => choice.folded.includes(w)) : choice.name.includes(typed),
    words.length && words.every((word) => choice.described.includes(` ${word}`)),
  ].findIndex(Boolean);
}

/** A class's name below its parent: "Other", for "Food > Other". */
function leafOf({ name, parent }) {
  const cut = name.lastIndexOf(">");
  const spellsParent = parent && cut > 0 && fold(name.slice(0, cut)) === fold(parent);
  return spellsParent ? name.slice(cut + 1).trim() : name;
}

function toChoice({ id, name, description, parent }) {
  const leaf = leafOf({ name, parent });
  const above = parent ? [el("small", {}, `${parent} > `)] : [];
  return {
    name,
    leaf,
    parent: parent ?? "",
    folded: fold(leaf),
    path: fold(`${parent ?? ""} ${leaf}`),
    described: fold(`${parent ?? ""} ${name} ${description}`),
    option: el(
      "li",
      { id: `class-${id}`, role: "option", className: parent ? "child" : "" },
      el("strong", {}, ...above, leaf),
      el("span", {}, description),
    ),
  };
}

/** The options, with a heading where the parent changes. Each option names its parent itself. */
function withHeadings(choices) {
  return choices.flatMap(({ parent, option }, place) => {
    if (!parent || parent === choices[place - 1]?.parent) return [option];
    return [el("li", { className: "parent", role: "none", ariaHidden: "true" }, parent), option];
  });
}

const inOrder = (a, b) => a.localeCompare(b, undefined, { numeric: true });

export class Picker {
  input = $("#filter");
  #list = $("#choices ul");
  #source = "";
  #all = [];
  #shown = [];
  #active = null;

  /** `onPick` gets a class's name. A click calls it too, if `pickOnClick`. */
  constructor({ onPick, confirmButton, pickOnClick, onMark = () => {} }) {
    Object.assign(this, { confirmButton, onMark });
    const pick = () => this.#active && onPick(this.#active.name);
    confirmButton.addEventListener("click", pick);
    this.input.addEventListener("input", () => this.#filter());
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing) return;
      if (event.key === "Enter") pick();
      else if (event.key in STEPS) this.#move(STEPS[event.key]);
      else if (event.key in SIDES && this.#isBrowsing()) this.#cross(SIDES[event.key]);
      else if (event.key === "Escape" && (this.input.value || this.#active)) this.reset();
      else return;
      event.preventDefault();
    });
    this.#list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus
    this.#list.addEventListener("click", (event) => {
      const choice = this.#shown.find(({ option }) => option.contains(event.target));
      // The second half of a double click would land on the next task.
      if (!choice || event.detail > 1) return;
      this.#activate(choice);
      if (pickOnClick) pick();
    });
  }

  setClasses(classes) {
    const source = JSON.stringify(classes);
    if (source === this.#source) return;
    this.#source = source;
    this.#all = classes.map(toChoice);
    this.#all.sort((a, b) => inOrder(a.parent, b.parent) || inOrder(a.leaf, b.leaf));
    this.#list.classList.toggle("described", classes.some(({ description }) => description));
    this.#filter();
  }

  reset(typed = "") {
    this.input.value = typed;
    this.#filter();
  }

  #filter() {
    const typed = this.input.value.trim().toLowerCase();
    const query = fold(typed);
    const words = query.split(" ").filter(Boolean);
    this.#shown = this.#all
      .map((choice) => ({ choice, place: typed ? rank(choice, typed, query, words) : 0 }))
      .filter(({ place }) => place >= 0)
      .sort((a, b) => a.place - b.place)
      .map(({ choice }) => choice);
    const rows = typed ? this.#shown.map(({ option }) => option) : withHeadings(this.#shown);
    this.#list.replaceChildren(...rows);
    this.#list.classList.toggle("filtered", Boolean(typed));
    this.#list.parentElement.scrollTop = 0;
    $("#no-choice").hidden = this.#shown.length > 0;
    this.#activate(typed ? this.#shown[0] : null);
  }

  #move(step) {
    const place = this.#shown.indexOf(this.#active) + step;
    this.#activate(this.#shown[Math.max(0, Math.min(place, this.#shown.length - 1))]);
    this.#active?.option.scrollIntoView({ block: "nearest" });
  }

  #isBrowsing() {
    return this.#active && !this.input.value;
  }

  /** To the nearest class in the next column, if there is one. */
  #cross(side) {
    const here = this.#active.option.getBoundingClientRect();
    const [nearest] = this.#shown
      .map(({ option }, place) => ({ place, box: option.getBoundingClientRect() }))
      .filter(({ box }) => Math.round((box.left - here.left) / here.width) === side)
      .sort((a, b) => Math.abs(a.box.top - here.top) - Math.abs(b.box.top - here.top));
    if (nearest) this.#move(nearest.place - this.#shown.indexOf(this.#active));
  }

  #activate(choice) {
    this.#active?.option.removeAttribute("aria-selected");
    this.#active = choice;
    choice?.option.setAttribute("aria-selected", "true");
    this.input.setAttribute("aria-activedescendant", choice?.option.id ?? "");
    this.confirmButton.disabled = !choice;
    this.onMark(choice?.name);
  }
}
