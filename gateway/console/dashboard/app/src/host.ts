// The connection to the host: tool calls, links, the theme and model context.

import {
  App,
  applyDocumentTheme,
  applyHostStyleVariables,
  type McpUiHostContext,
} from "@modelcontextprotocol/ext-apps";

import { asContext } from "./context";
import type { Opening } from "./reports";

type Result = Awaited<ReturnType<App["callServerTool"]>>;

const SETTLE_MS = 500;

function contentOf<T>(result: Result): T {
  if (!result.isError && result.structuredContent) return result.structuredContent as T;
  const text = result.content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
  throw new Error(text || "The gateway sent nothing to show.");
}

export class Host {
  /** A signal that aborts when the host tears the view down. */
  readonly closed: AbortSignal;
  #app = new App({ name: "Toolbooth", version: "1" });
  #closing = new AbortController();
  #told = "";
  #telling: number | undefined;

  constructor() {
    this.closed = this.#closing.signal;
  }

  async connect(open: (opening: Opening) => void, fail: (error: unknown) => void): Promise<void> {
    this.#app.addEventListener("toolresult", (result) => {
      try {
        open(contentOf(result));
      } catch (error) {
        fail(error);
      }
    });
    this.#app.addEventListener("toolcancelled", () => fail(new Error("The call was cancelled.")));
    this.#app.addEventListener("hostcontextchanged", followTheme);
    this.#app.onteardown = () => {
      this.#closing.abort();
      return {};
    };
    await this.#app.connect();
    followTheme(this.#app.getHostContext() ?? {});
  }

  async call<T>(name: string, args: Record<string, unknown>): Promise<T> {
    return contentOf(await this.#app.callServerTool({ name, arguments: args }));
  }

  /** Asks the host to open a link. Returns false if it refuses. */
  async openLink(url: string): Promise<boolean> {
    const answer = await this.#app.openLink({ url }).catch(() => ({ isError: true }));
    return !answer.isError;
  }

  /** Notes what the model knows already, from the result that opened the view. */
  modelKnows(what: string, data: object): void {
    this.#told = asContext(what, data);
  }

  /** Replaces what the model knows of the view, once that has settled and only if it changed. */
  tellModel(what: string, data: object): void {
    const text = asContext(what, data);
    clearTimeout(this.#telling);
    if (text === this.#told || !this.#app.getHostCapabilities()?.updateModelContext) return;
    this.#telling = setTimeout(() => {
      this.#told = text;
      this.#app.updateModelContext({ content: [{ type: "text", text }] }).catch(() => {
        this.#told = "";
      });
    }, SETTLE_MS);
  }
}

function followTheme(context: McpUiHostContext): void {
  if (context.theme) applyDocumentTheme(context.theme);
  if (context.styles?.variables) applyHostStyleVariables(context.styles.variables);
  if (context.theme || context.styles) dispatchEvent(new Event("themechange"));
}
