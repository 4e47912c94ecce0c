import { say } from "./words.js";

// Browser storage belongs to one origin, port included, whereas a cookie would go to every port of this host.
export const key = {
  get: () => sessionStorage.getItem("moderator.key"),
  set: (value) => sessionStorage.setItem("moderator.key", value),
};

export const randomName = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);

// The address is relative, so that the page works under any path of a proxy.
export async function ask(route, body, seconds = 60) {
  const headers = { "Content-Type": "application/json", "X-Requested-With": "moderator" };
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  let response, answer;
  try {
    const signal = AbortSignal.timeout(seconds * 1000);
    response = await fetch(`review/${route}`, { method: "POST", headers, body: JSON.stringify(body), signal });
    answer = await response.json();
  } catch {
    throw new Error(response ? `HTTP ${response.status}` : say("unreachable"));
  }
  if (response.status === 401) dispatchEvent(new Event("keyneeded"));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
