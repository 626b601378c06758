// The console's script. It sends forms without leaving the page, so that a refusal loses nothing that
// was typed or chosen. The server renders everything that is shown, and marks elements with data-
// attributes to say what this script should do with them.

// Marks a request as this script's. The server then answers with a part of a page, an error as plain
// text, or a 204 with a Location in place of a redirect.
const HEADERS = { "FairSP-Console": "1" };

// Show a message under a form, or clear it. `kind` is a CSS class: "not_met" for an error, "met" for
// success, "warning" for questions.
function showMessage(form, message, kind) {
  const box = form.querySelector(".message");
  box.className = `message ${message ? `box ${kind}` : ""}`;
  box.textContent = message;
  if (message && kind === "not_met") box.focus();
}

// Save a response as a download, and return a message with its name and any warnings.
async function saveDownload(response) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  link.click();
  return [`Saved ${link.download}.`, ...JSON.parse(response.headers.get("FairSP-Warnings"))].join(" ");
}

// Add a round of FairSP's questions to a form, above its button and below any that it has answered.
function showQuestions(form, markup) {
  const button = form.querySelector(".submit") ?? form.querySelector(".message");
  button.insertAdjacentHTML("beforebegin", markup);
  showMessage(form, "FairSP must ask before it goes on. Answer above, and press the button again.", "warning");
  button.previousElementSibling.querySelector("input")?.focus();
}

// Remove the questions that a changed input may have outdated: those of later rounds if it is an answer, and
// otherwise all. They are asked again if they still apply. A name or a date changes no question.
function forgetQuestions(input) {
  if (!input.form || ["name", "date"].includes(input.name) || "keepsAnswers" in input.dataset) return;
  const rounds = [...input.form.querySelectorAll("[data-round]")];
  const outdated = rounds.slice(rounds.indexOf(input.closest("[data-round]")) + 1);
  outdated.forEach((round) => round.remove());
  if (outdated.length) showMessage(input.form, "", "");
}

// Post a form to `action`. Show questions or a refusal, go to another page, save a file, or put the answer in `target`.
async function sendForm(form, action, target) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  showMessage(form, "Working…", "");
  try {
    const response = await fetch(action, { method: "POST", body: new FormData(form), headers: HEADERS });
    if (response.status === 422 && response.headers.get("Content-Type").startsWith("text/html"))
      showQuestions(form, await response.text());
    else if (!response.ok) showMessage(form, await response.text(), "not_met");
    else if (response.status === 204) location.assign(response.headers.get("Location"));
    else if (response.headers.has("Content-Disposition")) showMessage(form, await saveDownload(response), "met");
    else {
      target.innerHTML = await response.text();
      showMessage(form, "", "");
      showWhatApplies();
      target.focus();
    }
  } catch {
    showMessage(form, "The service did not answer, or the file has changed since you chose it. Try again.", "not_met");
  } finally {
    form.ariaBusy = "false";
  }
}

// Show or hide the questions that depend on another answer. An element with data-when="name" shows only
// while that input has one of the values in data-is, or without data-is any value. While it is hidden,
// its inputs are not sent.
function showWhatApplies() {
  for (const element of document.querySelectorAll("[data-when]")) {
    const value = element.closest("form").elements[element.dataset.when].value;
    const wanted = element.dataset.is;
    element.hidden = wanted ? !JSON.parse(wanted).includes(value) : !value;
    element.disabled = element.hidden;
  }
}

// Keep an element filled with the progress at its data-follow address, and reload the page when the work
// ends or the request is refused. The server holds each request for a while, so only a failure needs a pause.
async function followProgress(element) {
  for (;;) {
    const response = await fetch(element.dataset.follow, { headers: HEADERS }).catch(() => null);
    if (response?.status === 204 || (response?.status >= 400 && response.status < 500)) return location.reload();
    if (response?.ok) element.innerHTML = await response.text();
    else await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

// Ask a form's data-confirm question. Then send it from here if it has a line for messages.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return event.preventDefault();
  if (!form.querySelector(".message")) return;
  event.preventDefault();
  sendForm(form, form.getAttribute("action"), document.getElementById(form.dataset.target));
});

// If this input has a data-preview address and a file is chosen, load the inputs for that file's columns.
function preview({ form, dataset }) {
  if (!dataset.preview || !form.elements.file.files.length) return;
  const target = document.getElementById(form.dataset.target);
  target.replaceChildren();
  sendForm(form, dataset.preview, target);
}

document.addEventListener("input", (event) => forgetQuestions(event.target));

document.addEventListener("change", (event) => {
  preview(event.target);
  showWhatApplies();
});

addEventListener("pageshow", () => {
  showWhatApplies();
  // After Back, a browser restores the chosen file but not the inputs for its columns.
  const file = document.querySelector("[type=file][data-preview]");
  if (file && !document.getElementById(file.form.dataset.target).children.length) preview(file);
});
document.querySelectorAll("[data-follow]").forEach(followProgress);
