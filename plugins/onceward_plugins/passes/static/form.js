// The form for a pass: a long list can be narrowed, and only ticked devices' fields are sent.

function follow() {
  for (const choice of document.querySelectorAll(".choice")) {
    const fields = choice.querySelector(":scope > fieldset");
    if (fields) fields.disabled = !choice.querySelector("input").checked;
  }
}

document.addEventListener("change", follow);
addEventListener("pageshow", follow);
follow();

const filter = document.getElementById("filter");
filter?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
filter?.addEventListener("input", () => {
  const wanted = filter.value.trim().toLowerCase();
  for (const choice of document.querySelectorAll("#devices .choices > .choice")) {
    const label = choice.querySelector("label");
    // A ticked device stays in sight, so that nothing is given unseen.
    choice.hidden = !label.control.checked && !label.textContent.toLowerCase().includes(wanted);
  }
  if (wanted) document.getElementById("sight")?.setAttribute("open", "");
});
