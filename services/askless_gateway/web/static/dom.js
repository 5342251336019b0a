// Building and changing the page. Strings become text nodes, never markup.

import { describe } from "./wording.js";

export const $ = (selector, within = document) => within.querySelector(selector);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Shows the text, or hides the element if there is none. */
export function say(element, text) {
  if (element.textContent !== (text ?? "")) element.textContent = text ?? "";
  element.hidden = !text;
}

/** Runs `work` once at a time, with the button busy; an error goes in the box. */
export async function attempt(button, errorBox, work) {
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true"; // Disabling it would lose the keyboard's place.
  say(errorBox, "");
  try {
    await work();
  } catch (error) {
    say(errorBox, describe(error, errorBox.closest("form") ?? document));
  } finally {
    button.ariaBusy = "false";
  }
}

export function onSubmit(form, work, errorBox = $(":scope > .error", form)) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt($("button:not([type=button])", form), errorBox, () => work(form.elements));
  });
}

/** Shows each `data-for="name=one other"` element only while the field has one of the values. */
export function showChosen(form) {
  const update = () => {
    for (const element of form.querySelectorAll("[data-for]")) {
      const [name, values] = element.dataset.for.split("=");
      element.hidden = !values.split(" ").includes(form.elements[name].value);
    }
  };
  form.addEventListener("change", update);
  update();
  return update;
}

/** Wraps an async function, so that a call's result is dropped once a later call has begun. */
export function latestOnly(work, done, failed) {
  let calls = 0;
  return async (...values) => {
    const call = ++calls;
    try {
      const result = await work(...values);
      if (call === calls) done(result);
    } catch (error) {
      if (call === calls) failed(error);
    }
  };
}
