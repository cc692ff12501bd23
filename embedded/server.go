package embedded

import (
	"net"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
)

const clusterName = "active"

// serverOptions leave out Temporal's own worker service, which Lazaret has no use for.
func serverOptions(a addresses, files files, gate *gate, internode internodeTLS, logger log.Logger) []temporal.ServerOption {
	services, hosts := map[string]config.Service{}, map[primitives.ServiceName]static.Hosts{}
	var names []string
	for name, address := range map[primitives.ServiceName]*net.TCPAddr{
		primitives.FrontendService: a.frontend, primitives.HistoryService: a.history, primitives.MatchingService: a.matching,
	} {
		services[string(name)] = config.Service{RPC: config.RPC{GRPCPort: address.Port, BindOnIP: address.IP.String()}}
		hosts[name] = static.SingleLocalHost(address.String())
		names = append(names, string(name))
	}
	// The server insists on an address for the service that is left out, and never dials it.
	hosts[primitives.WorkerService] = hosts[primitives.MatchingService]
	return []temporal.ServerOption{
		temporal.WithConfig(&config.Config{
			Services:     services,
			PublicClient: config.PublicClient{HostPort: a.frontend.String()},
			Persistence: config.Persistence{
				DefaultStore: "main", VisibilityStore: "visibility", NumHistoryShards: 1,
				DataStores: map[string]config.DataStore{"main": {SQL: files.main.settings}, "visibility": {SQL: files.visibility.settings}},
			},
			ClusterMetadata: &cluster.Config{
				FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
				ClusterInformation: map[string]cluster.ClusterInformation{
					clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: a.frontend.String()},
				},
			},
			DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		}),
		temporal.WithPersistenceFactoryProvider(sharedCommits(files.main.plugin)),
		temporal.ForServices(names),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(logger),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(tuning()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return gate }),
		temporal.WithAuthorizer(gate),
		temporal.WithTLSConfigFactory(internode),
		temporal.WithChainedFrontendGrpcInterceptors(gate.intercept),
	}
}

func tuning() dynamicconfig.StaticClient {
	// The database has one connection, so hundreds of task workers would only queue for it.
	const taskWorkers = 16
	return dynamicconfig.StaticClient{
		dynamicconfig.EnableServerVersionCheck.Key(): false,
		// Memory follows this cache, whose default is 128,000 workflows.
		dynamicconfig.HistoryCacheHostLevelMaxSize.Key():                 1000,
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():           1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key():          1,
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 100,
		// By default tasks are read 20 times a second, which adds up to 50 ms to every signal.
		dynamicconfig.TransferProcessorMaxPollRPS.Key(): 500,
		// By default a shard writes one step at a time, which leaves nothing to commit together.
		dynamicconfig.ShardIOConcurrency.Key(): maxGroup,
		// Lazaret stores no payload elsewhere and has no second cluster, so neither needs bookkeeping.
		dynamicconfig.ExternalPayloadsEnabled.Key(): false,
		dynamicconfig.EnableTransitionHistory.Key(): false,
		dynamicconfig.EnableChasm.Key():             false,
		dynamicconfig.XDCCacheMaxSizeBytes.Key():    64 << 10,
		// A slow disk should slow the shard down, not make it reload.
		dynamicconfig.ShardIOTimeout.Key():                                      30 * time.Second,
		dynamicconfig.TransferProcessorSchedulerWorkerCount.Key():               taskWorkers,
		dynamicconfig.TimerProcessorSchedulerWorkerCount.Key():                  taskWorkers,
		dynamicconfig.MemoryTimerProcessorSchedulerWorkerCount.Key():            taskWorkers,
		dynamicconfig.VisibilityProcessorSchedulerWorkerCount.Key():             taskWorkers,
		dynamicconfig.ArchivalProcessorSchedulerWorkerCount.Key():               1,
		dynamicconfig.ReplicationProcessorSchedulerWorkerCount.Key():            1,
		dynamicconfig.ReplicationLowPriorityProcessorSchedulerWorkerCount.Key(): 1,
	}
}
