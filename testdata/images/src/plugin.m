// Subclasses a class of zoo.m, and defines one of its names again.
__attribute__((objc_root_class)) @interface Root { Class isa; } @end
@interface Sapling : Root { int rings; } @end
@interface Shrub : Sapling @end
@implementation Shrub @end
@interface Dog : Root @end
@implementation Dog @end
