export function refundCents(dollars) {
  return Math.floor(dollars * 100);
}
