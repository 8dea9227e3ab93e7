// The live link to the agent, and the watch for its loss.

import { language } from "./common/language.js";

// The agent speaks four times a second. A frozen agent or a pulled cable closes nothing, so silence counts as loss.
const SILENCE_MS = 1000;
const RETRY_MS = 500;
const GIVE_UP_MS = 5000;

/** To the agent that serves the page at `base`. */
export function connect(onFrame, onLost, base = location.href) {
  const url = new URL(`api/live?language=${language()}`, base);
  const socket = new WebSocket(url.href.replace(/^http/, "ws"));
  let silence;
  let giveUp = setTimeout(retry, GIVE_UP_MS);

  function retry() {
    clearTimeout(silence);
    clearTimeout(giveUp);
    socket.onmessage = socket.onclose = null;
    socket.close();
    onLost();
    setTimeout(connect, RETRY_MS, onFrame, onLost, base);
  }

  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    // First, so that a frame that cannot be shown ends as a loss and not as a stale verdict.
    onFrame(JSON.parse(data));
    clearTimeout(silence);
    clearTimeout(giveUp);
    silence = setTimeout(onLost, SILENCE_MS);
    giveUp = setTimeout(retry, GIVE_UP_MS);
    socket.send(language()); // Asks for the next frame.
  };
}
