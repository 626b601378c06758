// Sends forms without leaving the page, so that a refusal loses nothing that was typed or chosen.
// The server renders everything that is shown.

const HEADERS = { "FairSP-Console": "1" };

function say(form, message, kind) {
  const box = form.querySelector(".message");
  box.className = `message ${message ? `box ${kind}` : ""}`;
  box.textContent = message;
  if (message && kind === "not_met") box.focus();
}

async function save(response) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  link.click();
  return [`Saved ${link.download}.`, ...JSON.parse(response.headers.get("FairSP-Warnings"))].join(" ");
}

async function send(form, action, target) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  say(form, "Working…", "");
  try {
    const response = await fetch(action, { method: "POST", body: new FormData(form), headers: HEADERS });
    if (!response.ok) say(form, await response.text(), "not_met");
    else if (response.status === 204) location.assign(response.headers.get("Location"));
    else if (response.headers.has("Content-Disposition")) say(form, await save(response), "met");
    else {
      target.innerHTML = await response.text();
      say(form, "", "");
      showWhatApplies();
      target.focus();
    }
  } catch {
    say(form, "The service did not answer, or the file has changed since you chose it. Try again.", "not_met");
  } finally {
    form.ariaBusy = "false";
  }
}

// An element with data-when="name" shows only while that input has one of data-is, or any value.
// While it is hidden, its inputs are not sent.
function showWhatApplies() {
  for (const element of document.querySelectorAll("[data-when]")) {
    const value = element.closest("form").elements[element.dataset.when].value;
    const wanted = element.dataset.is;
    element.hidden = wanted ? !JSON.parse(wanted).includes(value) : !value;
    element.disabled = element.hidden;
  }
}

async function follow(element) {
  for (;;) {
    const response = await fetch(element.dataset.follow, { headers: HEADERS }).catch(() => null);
    if (response?.status === 204 || (response?.status >= 400 && response.status < 500)) return location.reload();
    if (response?.ok) element.innerHTML = await response.text();
    else await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return event.preventDefault();
  if (!form.querySelector(".message")) return;
  event.preventDefault();
  send(form, form.getAttribute("action"), document.getElementById(form.dataset.target));
});

function preview({ form, dataset }) {
  if (!dataset.preview || !form.elements.file.files.length) return;
  const target = document.getElementById(form.dataset.target);
  target.replaceChildren();
  send(form, dataset.preview, target);
}

document.addEventListener("change", (event) => {
  preview(event.target);
  showWhatApplies();
});

addEventListener("pageshow", () => {
  showWhatApplies();
  // After Back, a browser restores the chosen file but not the questions about it.
  const file = document.querySelector("[type=file][data-preview]");
  if (file && !document.getElementById(file.form.dataset.target).children.length) preview(file);
});
document.querySelectorAll("[data-follow]").forEach(follow);
