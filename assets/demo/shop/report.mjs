// Prints one line for each test.
export default async function* report(events) {
  for await (const { type, data } of events) {
    if (type === "test:pass") yield `ok      ${data.name}\n`;
    if (type === "test:fail") yield `FAILED  ${data.name}: ${data.details.error.cause?.message}\n`;
  }
}
