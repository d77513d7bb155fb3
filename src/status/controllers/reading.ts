import type { Cluster } from '../../cluster/cluster.ts';
import type { HealthStatus } from '../../health/health.ts';
import type { KubeObject } from '../../manifest/manifest.ts';
import type { ResourceId } from '../../manifest/resource.ts';
import type { PastRun, TargetStatus } from '../status.ts';
/** What an Application, a Kustomization or a HelmRelease says of itself. Its messages are not yet masked. */
export interface Reading {
  /** The commit whose render is in place. */
  readonly applied: string | null;
  /** The newest commit that it has looked at. */
  readonly seen: string | null;
  readonly attempt: {
    readonly commit: string | null;
    readonly state: 'running' | 'succeeded' | 'failed';
    readonly message: string;
    readonly at: string | null;
  } | null;
  /** Whether its status is of its present spec, and of its last attempt. */
  readonly current: boolean;
  /** Why it starts no sync by itself. */
  readonly idle: string | null;
  /** What keeps it from starting one. */
  readonly problem: string | null;
  /** The mark of the last sync that wavegate asked for, once it has been taken up. */
  readonly request: string | null;
  readonly sync: TargetStatus['sync'];
  readonly health: HealthStatus;
  readonly resources: readonly ResourceId[];
  readonly drifted: readonly ResourceId[];
  /** What its last attempt has written or run so far. */
  readonly written: readonly {
    readonly id: ResourceId;
    readonly phase: string;
    readonly failed: boolean;
    readonly message: string;
  }[];
  readonly history: readonly PastRun[];
}

export interface SyncWish {
  readonly commit: string;
  readonly actor: string;
  readonly request: string;
}

/** One kind of object by which a controller deploys an app. */
export interface ControllerKind {
  readonly tool: string;
  readonly group: string;
  readonly kind: string;
  /** `own` is the position of the source that follows this repository, or -1. */
  read(object: KubeObject, own: number): Reading;
  /** The namespace that it deploys to. */
  namespaceOf(object: KubeObject): string | null;
  /** Whether it deploys to the cluster that holds it. */
  isLocal(object: KubeObject): boolean;
  /** Asks for a sync, unless that has been asked for. False if it is too busy to be asked. */
  ask(cluster: Cluster, object: KubeObject, own: number, wish: SyncWish): Promise<boolean>;
}

export function apiVersionOf(group: string | undefined, version: string | undefined): string {
  return [group, version].filter(Boolean).join('/');
}
