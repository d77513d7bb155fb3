// How the tools that write an app's objects differ. Code asks this table, and not which tool it has.
import type { App, Applier, Source } from './app.ts';

/** What really writes the objects. Flux hands a HelmRelease to Helm. */
export type Engine = Applier | 'helm';

export interface ApplierTraits {
  /** A controller in the cluster applies the app. wavegate reviews it, and never syncs it. */
  readonly external: boolean;
  /** It reads Argo CD's annotations and sync options, and so has waves, phases and hooks. */
  readonly hasWaves: boolean;
  /** An AppProject bounds its apps. */
  readonly hasProjects: boolean;
  /** A change of hooks alone starts a sync. */
  readonly syncsForHooks: boolean;
  /** It marks CRDs as an app's, and so prunes and deletes them. */
  readonly tracksCrds: boolean;
  /** It leaves `ignoreDifferences` fields alone without `RespectIgnoreDifferences=true`. */
  readonly respectsIgnored: boolean;
  /** It leaves the replicas of an autoscaled workload to the autoscaler. */
  readonly yieldsToAutoscaler: boolean;
  /** It sends one of two variables of the same name. */
  readonly dropsRepeatedEnv: boolean;
  /** It deletes a hook's earlier copy, whatever the hook's delete policy. */
  readonly clearsOldHooks: boolean;
  /** It deletes no Namespace or CRD that still holds an app's objects. */
  readonly sparesWhatIsInUse: boolean;
  /** It does not wait for a claim that only a later pod can make bind. */
  readonly passesUnusedClaims: boolean;
}

const NONE = {
  external: true,
  hasWaves: false,
  hasProjects: false,
  syncsForHooks: true,
  tracksCrds: true,
  respectsIgnored: false,
  yieldsToAutoscaler: false,
  dropsRepeatedEnv: false,
  clearsOldHooks: false,
  sparesWhatIsInUse: false,
  passesUnusedClaims: false,
} as const;

const TRAITS: Readonly<Record<Applier, ApplierTraits>> = {
  wavegate: {
    ...NONE,
    external: false,
    hasWaves: true,
    respectsIgnored: true,
    yieldsToAutoscaler: true,
    dropsRepeatedEnv: true,
    clearsOldHooks: true,
    sparesWhatIsInUse: true,
    passesUnusedClaims: true,
  },
  argocd: { ...NONE, hasWaves: true, hasProjects: true, syncsForHooks: false, tracksCrds: false },
  flux: NONE,
};

export function traitsOf({ applier }: { readonly applier: Applier }): ApplierTraits {
  return TRAITS[applier];
}

export function engineOf(app: App): Engine {
  return app.applier === 'flux' && app.discovery?.by.kind === 'HelmRelease' ? 'helm' : app.applier;
}

/** Whether wavegate syncs the app, or this source of it, as Helm would: as an install, and then as upgrades. */
export function followsHelm(app: App, source?: Source): boolean {
  const usual = app.discovery?.by.kind === 'HelmRelease' ? 'helm' : 'argocd';
  const follows = ({ helm }: Source): boolean => (helm?.lifecycle ?? usual) === 'helm';
  return !traitsOf(app).external && (source ? follows(source) : app.sources.some(follows));
}

export function respectsIgnored(app: App): boolean {
  return traitsOf(app).respectsIgnored || app.syncOptions.includes('RespectIgnoreDifferences=true');
}
