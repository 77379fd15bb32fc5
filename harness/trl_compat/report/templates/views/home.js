// The first screen: it asks, and answers. Its choices also narrow the grid below it.

const ask = byId("ask");
const CHOICES = ["trainer", "mode", "device", "family", "variant"];
const choicesOf = (state) => Object.fromEntries(CHOICES.map((name) => [name, state[name]]));

// The pins in a text, or the problem with it, and the words that stand for them in an address.
const reading = remembered((text) => {
  try {
    const given = text.trim() ? readPins(text) : null;
    return { given, words: given ? pinsAddress(given) : undefined };
  } catch (error) {
    if (error instanceof Unreadable) return { problem: error.message };
    throw error;
  }
});

async function drawAnswer(state) {
  const { versions, error } = ask.elements;
  await load((state.trainer || state.pins || versions.value || error.value) && "known", ...(error.value ? ["errors", "api"] : []));
  return () => {
    for (const name of CHOICES) ask.elements[name].value = state[name] ?? ask.elements[name].options[0].value;
    if (CHOICES.some((name) => name !== "trainer" && state[name])) byId("setup").open = true;
    if (reading(versions.value).words !== state.pins) versions.value = (state.pins ?? "").replaceAll(" ", "\n");
    const { given, problem } = reading(versions.value);
    const log = error.value.trim() && error.value;
    const parts = [
      problem && unreadAnswer(problem, state),
      log && errorAnswer(log, given),
      given && checkAnswer(given, state),
      !problem && !log && !given && (neverMeasured(state) ?? (state.trainer ? bestAnswer(state) : bestTable(state))),
    ];
    byId("answer").replaceChildren(el("div", {}, parts));
    byId("status").textContent = byId("answer").querySelector("h2").textContent;
    byId("clear").hidden = !versions.value && !error.value;
  };
}

// Typing makes no new entry in the history. An error never enters the address: it may hold secrets.
async function onText() {
  if (ask.elements.versions.value) await load("known");
  history.replaceState(history.state, "", address({ ...stateNow(), q: null, pins: reading(ask.elements.versions.value).words }));
  await show();
}

// A pasted error or list of versions takes the place of the last, in the box that is meant for it.
async function onPaste(event) {
  const text = event.clipboardData.getData("text");
  const { versions, error } = ask.elements;
  const isError = /Traceback \(most recent|^\W*[\w.]*(Error|Exception): /m.test(text);
  const isWhole = event.target === error ? text.trim() : isError || /\btrl\b/i.test(text) && /\btransformers\b/i.test(text);
  if (!isWhole) return;
  event.preventDefault();
  (isError ? error : event.target === error ? error : versions).value = text;
  await onText();
  revealAnswer();
}

// On a phone the answer is below the form.
function revealAnswer() {
  if (byId("answer").getBoundingClientRect().top > innerHeight - 200) byId("answer").scrollIntoView();
}

// On a phone the rarer choices are folded, so that the answer is on the first screen.
byId("setup").open = !matchMedia("(max-width: 56rem)").matches;

let typing;
for (const box of ask.querySelectorAll("textarea")) {
  box.addEventListener("paste", onPaste);
  box.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(onText, 400);
  });
}
ask.addEventListener("submit", async () => {
  clearTimeout(typing);
  await onText();
  byId("answer").focus({ preventScroll: true });
  revealAnswer();
});
byId("clear").addEventListener("click", () => {
  ask.elements.versions.value = ask.elements.error.value = "";
  ask.elements.versions.focus();
  onText();
});
