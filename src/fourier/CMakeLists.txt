burnish_layer(fourier USES graph)
