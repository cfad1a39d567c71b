// Builds every element of the page. A string always becomes text, never markup.

export type Child = Node | string | null | false | undefined;

type Properties<E> = Partial<Omit<E, "innerHTML" | "outerHTML" | "style">>;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

export function fill<E extends Element>(element: E, ...children: Child[]): E {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

/** A group of buttons, of which exactly one is pressed. */
export function choice<T extends string>(
  label: string,
  options: readonly (readonly [T, string])[],
  first: T,
  onChange: (value: T) => void,
): HTMLElement {
  const buttons = options.map(([value, text]) => {
    const button = h("button", { ariaPressed: String(value === first) }, text);
    button.onclick = () => {
      for (const each of buttons) each.ariaPressed = String(each === button);
      onChange(value);
    };
    return button;
  });
  return h("div", { className: "choice", role: "group", ariaLabel: label }, ...buttons);
}

export function meter(value: number, largest: number, text: string): HTMLElement {
  const filled = h("i");
  filled.style.width = value > 0 ? `max(2px, ${(100 * value) / largest}%)` : "0";
  return h("span", { className: "meter" }, text, h("span", {}, filled));
}

export function tile(label: string, value: string, note: string, title = ""): HTMLElement {
  return h(
    "div",
    { className: "tile", title },
    h("span", {}, label),
    h("b", {}, value),
    h("small", {}, note),
  );
}
