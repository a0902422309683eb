// Saying what went wrong, at the top of the place where it happened.

import { address, here } from "./prefix.js";

export function clearComplaints() {
  document.querySelectorAll("[data-complaint]").forEach((notice) => notice.remove());
}

export function complain(place, text) {
  const notice = document.createElement("p");
  notice.className = "notice bad";
  notice.setAttribute("role", "alert");
  notice.dataset.complaint = "";
  text.split("`").forEach((part, index) => {
    notice.append(index % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part);
  });
  place.prepend(notice);
  notice.scrollIntoView({ block: "nearest" });
  return notice;
}

// Only a page that was served to a session has a CSRF token.
export const hasLostSession = (response) => response.status === 401 && document.querySelector("meta[name=csrf]").content;

export function offerSignIn(place) {
  clearComplaints();
  const href = address(`/sign-in?${new URLSearchParams({ next: here() })}`);
  const link = Object.assign(document.createElement("a"), { href, textContent: "Sign in again" });
  complain(place, "This browser has been signed out. ").append(link);
}
