/**
 * The button that acknowledges an alert with the token in the URL fragment, and the service's response.
 * Only a press sends the token, because link previews open the page too.
 */
class AcknowledgementPanel {
  #button = getElement("acknowledge-button");
  #result = getElement("acknowledge-result");
  #isRinging = false;

  /** `onResponse` is called after each attempt. */
  constructor(onResponse) {
    this.#button.onclick = () => this.#submitToken().then(onResponse);
    addEventListener("hashchange", () => this.#showResult(""));
  }

  static get token() {
    return getFragmentParameters().get("token");
  }

  /** Returns the instructions for a page without a token, or null if nothing rings. */
  static renderInstructions({ stop_command: command }) {
    if (AcknowledgementPanel.token || !command) return null;
    return createElement(
      "p",
      { id: "acknowledge-instructions" },
      createElement("b", {}, "To stop the ringing,"),
      " use the button or link in the message, or run ",
      createElement("code", {}, command),
      ".",
    );
  }

  /** `zones` are those that the page shows. */
  setZones(zones) {
    this.#isRinging = zones.some(({ display }) => display.stop_command);
    this.#updateButton();
  }

  #updateButton() {
    this.#button.hidden = !(AcknowledgementPanel.token && this.#isRinging);
  }

  #showResult(text, isSuccess = false) {
    this.#result.className = isSuccess ? "ok" : "critical";
    setChildren(this.#result, ...(text ? parseInlineCode(text) : []));
    this.#updateButton();
  }

  async #submitToken() {
    const { token } = AcknowledgementPanel;
    this.#button.disabled = true;
    const response = await api.postAcknowledgement(token).catch(() => null);
    this.#button.disabled = false;
    // After a network or server error the token may still be valid, so it is kept for a retry.
    if (response?.status < 500 && token === AcknowledgementPanel.token) {
      const parameters = getFragmentParameters();
      parameters.delete("token");
      history.replaceState(null, "", `#${parameters}`);
    }
    const text = response?.text ?? "The service did not answer, so the ringing may go on. Try again.";
    this.#showResult(text, response?.status === 200);
  }
}
