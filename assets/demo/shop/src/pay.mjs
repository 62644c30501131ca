import { total } from "./cart.mjs";

// TODO: reject an empty cart before charging the card.
export function charge(card, items) {
  return { card, dollars: total(items) };
}
