/** Lists the models that this Pi has credentials for, and resolves short model names as Pi's `--model` does. */

import { type ExtensionContext, resolveCliModel } from "@earendil-works/pi-coding-agent";
import type { Available, Model } from "./generated.ts";

type Registry = ExtensionContext["modelRegistry"];

const THINKING_SUFFIX = /:(off|minimal|low|medium|high|xhigh|max)$/;
const MAX_REFRESHES = 3;

export function brief({ provider, id, contextWindow }: Model): Model {
  return { provider, id, contextWindow: Math.floor(contextWindow || 0) };
}

function resolve(registry: Registry, cliModel: string): Model | undefined {
  const modelRuntime = {
    getModels: () => registry.getAll(),
    hasConfiguredAuth: (provider: string) => registry.getProviderAuthStatus(provider).configured,
  } as unknown as Parameters<typeof resolveCliModel>[0]["modelRuntime"];
  return resolveCliModel({ cliModel, modelRuntime }).model;
}

/**
 * Waits until Pi has checked the credentials of these providers, if an extension has just registered them. Pi checks in
 * the background. If an older check finishes after a newer one, the provider is briefly missing from Pi's list.
 */
export async function awaitProviders(registry: Registry, providers: string[]): Promise<void> {
  const isMissing = (provider: string): boolean =>
    registry.getRegisteredProviderIds().includes(provider) &&
    !registry.getAvailable().some((model) => model.provider === provider);
  for (let tries = 0; tries < MAX_REFRESHES && providers.some(isMissing); tries++) {
    await registry.refresh({ allowNetwork: false });
  }
}

export async function available({ modelRegistry: registry }: ExtensionContext, names: string[]): Promise<Available> {
  const bare = names.map((name) => name.trim().toLowerCase().replace(THINKING_SUFFIX, ""));
  const matches = bare.flatMap((name) => {
    const model = resolve(registry, name);
    return model ? [{ name, model }] : [];
  });
  await awaitProviders(
    registry,
    matches.map(({ model }) => model.provider),
  );
  return {
    models: registry.getAvailable().map(brief),
    shortNames: Object.fromEntries(matches.map(({ name, model }) => [name, `${model.provider}/${model.id}`])),
  };
}
