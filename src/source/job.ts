import type { App, Source } from '../config/app.ts';
import type { Plugin } from '../config/server-config.ts';
import type { Json } from '../manifest/json.ts';
import type { Manifest } from '../manifest/manifest.ts';
import type { SecretValue } from '../masking/secrets.ts';
import type { BuildEnvironment } from './build-environment.ts';
import type { RenderCache } from './cache.ts';
import type { Gap } from './gap.ts';
import type { Input } from './input.ts';
import type { Remotes } from './remote/remotes.ts';
import type { WithSandbox } from './sandbox/sandbox.ts';
import type { SyncFacts } from './source.ts';

import type { Stage } from './stage.ts';
import type { View } from './view.ts';

export interface Decrypted {
  readonly bytes: Uint8Array;
  /** The values that were encrypted. */
  readonly secrets: readonly SecretValue[];
}

export interface SyncInputs extends SyncFacts {
  decrypt(input: Input): Promise<Decrypted>;
}

export interface Plugins {
  readonly defined: readonly Plugin[];
  /** For a plugin's `discover` command, which must run before it is known what an app reads. */
  sandboxFor(stage: Stage): WithSandbox;
}

/** One source of one app, while its inputs are being found. */
export interface Job {
  readonly app: App;
  readonly source: Source;
  readonly stage: Stage;
  readonly cache: RenderCache;
  readonly remotes: Remotes;
  /** The APIs that its charts are offered besides the built-in ones. */
  readonly apis: readonly string[];
  readonly plugins: Plugins;
  /** Only in the render that a sync makes for itself. */
  readonly sync?: SyncInputs;
  readonly variables: BuildEnvironment;
  /** Fills in `$ARGOCD_APP_…`. */
  expand(text: string): string;
  /** The tree of the source that has this `ref`. */
  viewOfRef(name: string): Promise<View>;
}

export interface Built {
  readonly manifests: readonly Manifest[];
  readonly gaps?: readonly Gap[];
  /** Set if a sync's own render may differ, since the chart asks about the cluster or its release. */
  readonly lookups?: readonly string[];
}

/** A source whose inputs are all staged. Nothing has run yet. */
export interface Build {
  /** Whatever decides the result and is not in the stage. */
  readonly settings: Json;
  run(withSandbox: WithSandbox): Promise<Built>;
}

/** For a source that a gap leaves nothing of. */
export const NOTHING: Build = { settings: null, run: async () => ({ manifests: [] }) };
