/** Runs the code of Pi's start once in a preloaded process, with nothing of the user's, so that the real start is fast. */

import { InMemoryCredentialStore } from "@earendil-works/pi-ai";
import {
  createAgentSession,
  DefaultResourceLoader,
  ModelRuntime,
  SessionManager,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { warmUpApi } from "./warm-up.ts";

const NOWHERE = "/nonexistent";

export default async function (): Promise<void> {
  const modelRuntime = await ModelRuntime.create({ credentials: new InMemoryCredentialStore(), modelsPath: null });
  const place = { cwd: NOWHERE, agentDir: NOWHERE, settingsManager: SettingsManager.inMemory() };
  const resourceLoader = new DefaultResourceLoader({ ...place, noSkills: true, noContextFiles: true });
  await resourceLoader.reload();
  const sessionManager = SessionManager.inMemory(NOWHERE);
  const { session } = await createAgentSession({ ...place, modelRuntime, resourceLoader, sessionManager });
  session.dispose();
  await warmUpApi(modelRuntime.getModels().find((model) => model.api === process.env.PI_AGENTS_API));
}
