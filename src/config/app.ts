import type { Place } from '../common/errors.ts';
import type { JsonObject } from '../manifest/json.ts';
import type { ResourceId } from '../manifest/resource.ts';

export const APPLIERS = ['wavegate', 'argocd', 'flux'] as const;
export type Applier = (typeof APPLIERS)[number];

export const LIFECYCLES = ['argocd', 'helm'] as const;

export interface PluginOptions {
  /** Without one, the plugin is found by its `discover` rule. */
  readonly name?: string;
  readonly env?: readonly { readonly name: string; readonly value: string }[];
  readonly parameters?: readonly {
    readonly name: string;
    readonly string?: string;
    readonly array?: readonly string[];
    readonly map?: Readonly<Record<string, string>>;
  }[];
}

export interface HelmOptions {
  readonly lifecycle?: (typeof LIFECYCLES)[number];
  readonly releaseName?: string;
  readonly namespace?: string;
  readonly valueFiles?: readonly string[];
  readonly ignoreMissingValueFiles?: boolean;
  readonly values?: string;
  readonly valuesObject?: JsonObject;
  readonly parameters?: readonly {
    readonly name: string;
    readonly value: string;
    readonly forceString?: boolean;
  }[];
  readonly fileParameters?: readonly { readonly name: string; readonly path: string }[];
  readonly skipCrds?: boolean;
  readonly skipTests?: boolean;
  readonly skipSchemaValidation?: boolean;
  readonly kubeVersion?: string;
  readonly apiVersions?: readonly string[];
}

export interface KustomizeOptions {
  readonly namePrefix?: string;
  readonly nameSuffix?: string;
  readonly namespace?: string;
  /** `name=newName:tag`, `name:tag` or `name@digest`. */
  readonly images?: readonly string[];
  readonly replicas?: readonly { readonly name: string; readonly count: number | string }[];
  readonly commonLabels?: Readonly<Record<string, string>>;
  readonly labelWithoutSelector?: boolean;
  readonly labelIncludeTemplates?: boolean;
  readonly commonAnnotations?: Readonly<Record<string, string>>;
  readonly commonAnnotationsEnvsubst?: boolean;
  readonly forceCommonLabels?: boolean;
  readonly forceCommonAnnotations?: boolean;
  readonly patches?: readonly JsonObject[];
  readonly components?: readonly string[];
  readonly ignoreMissingComponents?: boolean;
  readonly kubeVersion?: string;
  readonly apiVersions?: readonly string[];
}

export interface JsonnetVariable {
  readonly name: string;
  readonly value: string;
  readonly code?: boolean;
}

export interface DirectoryOptions {
  readonly recurse?: boolean;
  readonly include?: string;
  readonly exclude?: string;
  readonly jsonnet?: {
    readonly extVars?: readonly JsonnetVariable[];
    readonly tlas?: readonly JsonnetVariable[];
    readonly libs?: readonly string[];
  };
}

/** Built as Flux builds a Kustomization: a path with no kustomization file is scanned recursively. */
export interface FluxOptions {
  /** Null without `postBuild`. */
  readonly substitute: Readonly<Record<string, string>> | null;
  /** `substituteFrom` names something that is not in the repository, so an unknown variable may be set. */
  readonly substitutesUnknown: boolean;
  /** The `ignore` patterns of its GitRepository. They follow those of the `.sourceignore` files. */
  readonly ignore?: string;
}

/** One source of an app's manifests, under Argo CD's names. */
export interface Source {
  /** From the root of the repository. */
  readonly path?: string;
  /** Absent for the repository under review. */
  readonly repoURL?: string;
  /** Absent for a source that follows the commit under review. */
  readonly targetRevision?: string;
  readonly chart?: string;
  /** The name by which other sources' value files reach this one, as `$name/…`. */
  readonly ref?: string;
  readonly helm?: HelmOptions;
  readonly kustomize?: KustomizeOptions;
  readonly directory?: DirectoryOptions;
  readonly plugin?: PluginOptions;
  readonly flux?: FluxOptions;
  /** A HelmRelease's edits of the chart's output, made one after the other. */
  readonly postRenderers?: readonly KustomizeOptions[];
  /** The Secrets that give the chart further values, of which not even the keys are known. */
  readonly unknownValues?: readonly string[];
  /** Why wavegate cannot render it. */
  readonly unsupported?: string;
}

export interface IgnoreDifference {
  readonly group?: string;
  readonly kind: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly jsonPointers?: readonly string[];
  readonly jqPathExpressions?: readonly string[];
  readonly managedFieldsManagers?: readonly string[];
}

export interface Retry {
  /** Negative is unlimited. */
  readonly limit: number;
  readonly firstDelayMs: number;
  readonly factor: number;
  readonly longestDelayMs: number;
}

/** How a discovered app came to be. */
export interface Discovery {
  /** The Application, Kustomization or HelmRelease, or the ApplicationSet that generated it. */
  readonly by: ResourceId;
  /** The app whose render holds that object. */
  readonly parent: string | null;
  /** The path of the root that leads to it. */
  readonly root?: string;
  /** Its applier deletes what it deployed once the app itself is gone. */
  readonly cascades: boolean;
  /** Why the app is only a guess, as a sentence. None of its findings is then an error. */
  readonly uncertain?: string;
  /** Its AppProject. */
  readonly project: string | null;
  /** Its sources' URLs as written, which its AppProject must permit. */
  readonly repoURLs?: readonly string[];
  /** The names in its `dependsOn` that its own Flux does not have, whatever other clusters have. */
  readonly missing?: readonly string[];
  /** Other definitions of an Application of its name, for the same Argo CD. */
  readonly duplicates?: readonly {
    readonly by: ResourceId;
    readonly cluster: string;
    readonly sources: readonly Source[];
  }[];
  /** Set if nothing applies its AppProject: the projects that are defined, and the file of an unapplied namesake. */
  readonly missingProject?: { readonly known: readonly string[]; readonly file: string | null };
  /** Its applier has no namespace for the objects that name none. */
  readonly noNamespace?: boolean;
  /** The objects that a Flux Kustomization waits for. */
  readonly healthChecks?: readonly {
    readonly groupKind: string;
    readonly namespace: string | null;
    readonly name: string;
  }[];
  /** Its RollingSync step: it follows every app of the set's earlier steps, on any cluster. */
  readonly rolling?: { readonly set: string; readonly step: number; readonly maxUpdate: number };
}

/** An app as one target sees it: overrides merged, `{env}` and `{cluster}` filled in. */
export interface App {
  readonly name: string;
  readonly namespace: string;
  readonly sources: readonly Source[];
  readonly applier: Applier;
  readonly dependsOn: readonly string[];
  readonly prune: boolean;
  readonly adopt: boolean;
  readonly selfHeal: boolean;
  readonly syncOptions: readonly string[];
  readonly managedNamespaceMetadata: {
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  } | null;
  readonly ignoreDifferences: readonly IgnoreDifference[];
  readonly retry: Retry | null;
  /** Each step's deadline. */
  readonly timeoutMs: number;
  readonly waveDelayMs: number | null;
  readonly definedAt: Place | null;
  readonly discovery: Discovery | null;
}

export const APP_DEFAULTS: Omit<App, 'name' | 'sources'> = {
  namespace: 'default',
  applier: 'wavegate',
  dependsOn: [],
  prune: false,
  adopt: false,
  selfHeal: false,
  syncOptions: [],
  managedNamespaceMetadata: null,
  ignoreDifferences: [],
  retry: null,
  timeoutMs: 600_000,
  waveDelayMs: null,
  definedAt: null,
  discovery: null,
};

/** An app in one environment on one cluster. Both are null for a bare path. */
export interface Target {
  readonly app: App;
  readonly environment: string | null;
  readonly cluster: string | null;
}

export interface TargetId {
  readonly app: string;
  readonly environment: string | null;
  readonly cluster: string | null;
}

export function idOf(target: Target): TargetId {
  return { app: target.app.name, environment: target.environment, cluster: target.cluster };
}

/** `staging/eu/shop`: unique within a repository. */
export function targetKey({ app, environment, cluster }: TargetId): string {
  return (environment === null ? '' : `${environment}/`) + (cluster === null ? '' : `${cluster}/`) + app;
}

export function keyOfTarget(target: Target): string {
  return targetKey(idOf(target));
}

/** Argo CD's setting for a fixed pause between steps, in whole seconds. */
export function waveDelayFrom(env: Readonly<Record<string, string | undefined>>): number | null {
  const seconds = env.ARGOCD_SYNC_WAVE_DELAY ?? '';
  return /^\d+$/.test(seconds) ? Number(seconds) * 1000 : null;
}
